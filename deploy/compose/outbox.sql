-- The outbox of "pgflatline demo": 500,000 published rows, and an index that the poll cannot use well.
ALTER ROLE pgflatline PASSWORD 'demo';
CREATE ROLE relay LOGIN PASSWORD 'demo';
CREATE TABLE outbox (id bigserial PRIMARY KEY, topic text NOT NULL, payload jsonb NOT NULL,
  status text NOT NULL DEFAULT 'pending', created_at timestamptz NOT NULL DEFAULT now(),
  next_attempt_at timestamptz NOT NULL DEFAULT now());
INSERT INTO outbox (topic, payload, status)
  SELECT 'topic-' || n % 2000, to_jsonb(repeat('x', 260)), 'published' FROM generate_series(1, 500000) n;
CREATE INDEX outbox_topic_status ON outbox (topic, status);
GRANT SELECT ON outbox TO relay, pgflatline; -- the second only for diagnose --prove
VACUUM ANALYZE outbox;
