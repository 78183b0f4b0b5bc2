DELETE FROM clockwork.timers WHERE id IN (SELECT id FROM clockwork.timers WHERE retired_at < now() - interval '60 days' ORDER BY id LIMIT 1) RETURNING id, title
