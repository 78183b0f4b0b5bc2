CREATE TYPE chore_stage AS ENUM ('fresh', 'again', 'done', 'lost');
CREATE TABLE chores (id text PRIMARY KEY, digest text NOT NULL, lane text NOT NULL, stage chore_stage NOT NULL, body jsonb NOT NULL, rank int NOT NULL, not_before timestamptz NOT NULL, ran_at timestamptz);
INSERT INTO chores SELECT md5(i::text), md5('d' || i), CASE WHEN i % 40 = 0 THEN 'batch' ELSE 'crawl' END, (CASE WHEN i <= 45000 THEN 'done' WHEN i % 301 = 0 THEN 'again' ELSE 'fresh' END)::chore_stage, jsonb_build_object('hashes', repeat(md5(i::text), 3)), i % 3 * 5, now() - (90100 - i) * interval '2 s', CASE WHEN i <= 45000 THEN now() - (45000 - i) * interval '1 s' END FROM generate_series(1, 90000) i;
CREATE INDEX ON chores (lane, stage);
CREATE INDEX ON chores (not_before);
CREATE UNIQUE INDEX ON chores (digest, stage) WHERE stage IN ('fresh', 'again');
VACUUM ANALYZE chores;
