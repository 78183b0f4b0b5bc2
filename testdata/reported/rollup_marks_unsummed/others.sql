SELECT result FROM trail WHERE work_id = 20011 ORDER BY noted DESC LIMIT 1;
SELECT handler, result FROM trail ORDER BY noted DESC LIMIT 25;
