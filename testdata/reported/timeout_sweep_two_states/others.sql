SELECT id FROM mission WHERE robot_id = 390 AND status IN ('waiting', 'sent') ORDER BY priority DESC, created_at;
SELECT id, status FROM mission WHERE ticket_id = 5000 ORDER BY created_at DESC;
INSERT INTO mission (id, robot_id, ticket_id, status) VALUES (gen_random_uuid(), 5, 99999, 'waiting');
