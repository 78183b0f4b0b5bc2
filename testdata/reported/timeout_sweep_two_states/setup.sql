CREATE TABLE mission (id uuid PRIMARY KEY, robot_id int NOT NULL, ticket_id int NOT NULL, status text NOT NULL, priority int NOT NULL DEFAULT 0, sent_at timestamptz, started_at timestamptz, ended_at timestamptz, problem text, created_at timestamptz NOT NULL DEFAULT now());
INSERT INTO mission SELECT md5(i::text)::uuid, i % 800, i / 3, s, 0, t, CASE WHEN s <> 'sent' THEN t END, CASE WHEN s IN ('complete', 'failed') THEN t END, NULL, t FROM generate_series(1, 110000) i, LATERAL (SELECT now() - (110000 - i) * interval '15 s', CASE WHEN i > 109960 THEN 'sent' WHEN i > 109800 THEN 'started' WHEN i % 13 = 0 THEN 'failed' ELSE 'complete' END) x (t, s);
CREATE INDEX mission_waiting ON mission (robot_id, priority DESC, created_at) WHERE status IN ('waiting', 'sent');
CREATE INDEX mission_ticket ON mission (ticket_id);
VACUUM ANALYZE mission;
