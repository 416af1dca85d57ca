import { mkdirSync } from 'node:fs';
import { PGlite } from '@electric-sql/pglite';
import { vector } from '@electric-sql/pglite-pgvector';
import pg from 'pg';

export type Database = Pick<pg.Pool, 'query' | 'connect' | 'end'>;

/** The server at `DATABASE_URL`, or else PostgreSQL inside this process, with its files in `folder`. */
export async function openDatabase(folder: string): Promise<Database> {
  const connectionString = process.env.DATABASE_URL;
  const database = connectionString ? new pg.Pool({ connectionString }) : await embedded(folder);
  await database.query('CREATE EXTENSION IF NOT EXISTS vector');
  await database.query(`CREATE TABLE IF NOT EXISTS chunks (
    path text, number integer, text text NOT NULL, embedding vector NOT NULL,
    PRIMARY KEY (path, number))`);
  return database;
}

/** Tells this database from others, since a checkpoint knows what one of them holds. */
export async function idOf(database: Database): Promise<string> {
  await database.query('CREATE TABLE IF NOT EXISTS chunks_id AS SELECT gen_random_uuid() AS id');
  return (await database.query('SELECT id FROM chunks_id')).rows[0].id;
}

/** PGlite has one connection, which is all that one rank needs. */
async function embedded(folder: string): Promise<Database> {
  mkdirSync(folder, { recursive: true });
  const db = await PGlite.create(folder, { extensions: { vector } });
  const client = { query: db.query.bind(db), release() {} };
  const pool = { query: client.query, connect: async () => client, end: () => db.close() };
  return pool as unknown as Database;
}
