"""Sets up an account in moto, or prints what it holds."""
import json
import sys

import boto3

ec2 = boto3.client("ec2", region_name="us-west-2")

if sys.argv[1] == "prepare":
    # Even the addresses that moto makes up are to be on loopback.
    for subnet in ec2.describe_subnets()["Subnets"]:
        ec2.delete_subnet(SubnetId=subnet["SubnetId"])
    vpc = ec2.create_vpc(CidrBlock="127.9.0.0/16")["Vpc"]["VpcId"]
    ec2.create_subnet(VpcId=vpc, CidrBlock="127.9.0.0/24", AvailabilityZone="us-west-2a")
    # Ray would make these itself, and then sleep for 30 s.
    iam = boto3.client("iam", region_name="us-west-2")
    name = "ray-autoscaler-v1"
    iam.create_role(RoleName=name, AssumeRolePolicyDocument="{}")
    iam.create_instance_profile(InstanceProfileName=name)
    iam.add_role_to_instance_profile(InstanceProfileName=name, RoleName=name)
else:
    machines = [one for group in ec2.describe_instances()["Reservations"] for one in group["Instances"]]
    groups = ec2.describe_security_groups()["SecurityGroups"]
    print(json.dumps({"machines": machines, "groups": groups}, default=str))
