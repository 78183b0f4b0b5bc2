SELECT id, topic, payload FROM outbox WHERE status = 'pending' OR (status = 'failed' AND next_attempt_at <= now()) ORDER BY id LIMIT 100;
