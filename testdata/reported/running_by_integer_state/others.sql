SELECT id, state FROM compilation WHERE component_id = 77 ORDER BY id DESC LIMIT 10;
SELECT id FROM compilation WHERE component_id = 1234 AND state = 3 ORDER BY id DESC LIMIT 1;
SELECT id, component_id FROM compilation WHERE state = 5 ORDER BY id DESC LIMIT 20;
