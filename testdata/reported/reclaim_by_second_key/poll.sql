UPDATE step_queue SET status = 'open', holder = NULL, held_at = NULL WHERE status = 'held' AND pulse_at < $1 RETURNING id
