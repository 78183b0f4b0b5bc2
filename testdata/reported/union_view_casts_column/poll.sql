SELECT id, address FROM crawl.fetches WHERE standing = $1 AND try_after <= now() ORDER BY try_after LIMIT $2
