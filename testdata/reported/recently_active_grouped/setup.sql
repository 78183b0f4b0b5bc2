CREATE TABLE flow_step_notes (id text PRIMARY KEY, run_id text NOT NULL, node text NOT NULL, status text NOT NULL, output jsonb, begun_at timestamp NOT NULL, finished_at timestamp);
INSERT INTO flow_step_notes SELECT left(md5(i::text), 21), left(md5('r' || i / 6), 21), 'node-' || i % 6, 'success', jsonb_build_object('tx', md5(i::text)), t, CASE WHEN i % 500 <> 7 THEN t + interval '1 s' END FROM generate_series(1, 120000) i, LATERAL (SELECT timestamp '2026-06-01 12:00' - (120000 - i) * interval '5 s') x (t);
CREATE INDEX ON flow_step_notes (run_id);
CREATE INDEX ON flow_step_notes (begun_at);
VACUUM ANALYZE flow_step_notes;
