SELECT * FROM watch.take_due($1, $2)
