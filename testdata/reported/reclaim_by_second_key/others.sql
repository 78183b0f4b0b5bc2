SELECT id FROM step_queue WHERE status = 'open' AND activity = 'activity-2' AND visible_at <= now() ORDER BY visible_at LIMIT 5 FOR UPDATE SKIP LOCKED;
SELECT id FROM step_queue WHERE status = 'held' AND holder = 'worker-c4ca4238a0b923820dcc509a6f75849b' ORDER BY pulse_at LIMIT 5;
UPDATE step_queue SET pulse_at = now() WHERE id = 'eccbc87e-4b5c-e2fe-2830-8fd9f2a7baf3';
