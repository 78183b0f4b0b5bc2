SELECT id, starts FROM outing WHERE stage = 'PLANNED' AND plan_id = 1 AND automatic = true AND starts >= now() ORDER BY starts LIMIT 10;
SELECT id, stage FROM outing WHERE starts < now() ORDER BY starts DESC LIMIT 25;
