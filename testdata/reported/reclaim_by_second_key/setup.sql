CREATE TABLE step_queue (id uuid PRIMARY KEY, activity text NOT NULL, status text NOT NULL, holder text, held_at timestamptz, pulse_at timestamptz, visible_at timestamptz NOT NULL, input jsonb);
INSERT INTO step_queue SELECT md5(i::text)::uuid, 'activity-' || i % 6, CASE WHEN i % 3 = 0 THEN 'held' ELSE 'finished' END, 'worker-' || md5((i % 4001)::text), now() - interval '1 hour', now() - i % 3000 * interval '10 ms', now() - (140000 - i) * interval '1 s', jsonb_build_object('turn', i) FROM generate_series(1, 140000) i;
CREATE INDEX step_queue_held ON step_queue (holder, pulse_at) WHERE status = 'held';
CREATE INDEX step_queue_open ON step_queue (activity, visible_at) WHERE status = 'open';
VACUUM ANALYZE step_queue;
