SELECT "deferred_calls".* FROM "deferred_calls" WHERE ((due_at <= localtimestamp AND (taken_at IS NULL OR taken_at < localtimestamp - interval '4 hours') OR taken_by = 'box-1:87') AND given_up_at IS NULL) ORDER BY rank ASC, due_at ASC LIMIT 5;
INSERT INTO "deferred_calls" (payload, due_at, channel) VALUES ('x', localtimestamp + interval '1 day', 'reminders');
