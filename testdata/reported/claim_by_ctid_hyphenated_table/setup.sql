CREATE TABLE "call-recordings" (id uuid PRIMARY KEY, opened_at timestamptz NOT NULL DEFAULT now(), file_url text, parse_began timestamptz, parse_ended timestamptz, labels jsonb);
INSERT INTO "call-recordings" SELECT md5(i::text)::uuid, t, CASE WHEN i % 25 > 0 THEN 's3://recordings/' || md5(i::text) END, CASE WHEN i % 25 > 0 THEN t + interval '5 s' END, CASE WHEN i % 25 > 0 THEN t + interval '9 s' END, jsonb_build_object('room', i % 900) FROM generate_series(1, 80000) i, LATERAL (SELECT now() - (80010 - i) * interval '20 s') x (t);
VACUUM ANALYZE "call-recordings";
