"""Reads a store and an export as docs/contributing/checkpoint-format.md describes them, and prints JSON."""
import json
import sys
import zlib
from pathlib import Path

import cbor2
from safetensors import safe_open

store, export = map(Path, sys.argv[1:])


def read_record(key):
    data = (store / key).read_bytes()
    magic, version, body, checksum = cbor2.loads(data)
    assert (magic, version, checksum) == ("dogear", 1, zlib.crc32(key.encode() + data[:-4]))
    return body


def read_tensors(root, key):
    data = (root / key).read_bytes()
    checksum = zlib.crc32(key.encode() + data[:34] + data[42:])
    with safe_open(root / key, framework="numpy") as file:
        nonce = {"nonce": read_record("writers/0000000001")} if root == store else {}
        assert file.metadata() == {"dogear": "1", "crc32": f"{checksum:08x}", **nonce}
        return {name: file.get_tensor(name) for name in file.keys()}


def spell(tensors):
    return {name: [str(tensor.dtype), tensor.tolist()] for name, tensor in tensors.items()}


keys = sorted(path.relative_to(store).as_posix() for path in store.rglob("*") if path.is_file())
files = {
    key: read_tensors(store, key) if key.endswith(".safetensors") else read_record(key)
    for key in keys
}
checkpoints = files[max(key for key in keys if key.startswith("manifests/"))]["checkpoints"]
newest = checkpoints[-1]
folder = f"parts/{newest['generation']:010}/{newest['base']:010}/"
[part] = files[folder + "metadata.cbor"]["parts"]
base = files[part["key"]]
assert part["checksum"] == int.from_bytes((store / part["key"]).read_bytes()[-4:], "big")

json.dump(
    {
        "steps": [checkpoint["step"] for checkpoint in checkpoints],
        "deltas": newest["sequence"] - newest["base"],
        "cursor": base["cursor"],
        "reference": list(base["model"]["kernel"]["data"].value),
        "base": spell(files[part["tensors"][0]["key"]]),
        "export": spell(read_tensors(export, "state.safetensors")),
    },
    sys.stdout,
)
