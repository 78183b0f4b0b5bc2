package e2e

// uncured has, for each mode, the field and reported cases that are known not to be cured, with the worst outcome that is accepted.
// Every other case with a reference fix must be cured.
var uncured = map[string]map[string]fieldOutcome{
	"prove": {
		"or_filter_on_ordered_partial": outcomeNoAdvice,
	},
	"pg_monitor": {
		"coalesce_order_stuck_running": outcomeNoAdvice,
		"enum_cast_consumer_flag":      outcomeNoAdvice,
		"or_filter_on_ordered_partial": outcomeNoAdvice,
		"function_not_exists_earlier":  outcomeNoAdvice,
		"future_backlog_misestimate":   outcomeNoAdvice,
		"left_join_retry_order_walk":   outcomeNoAdvice,
		"tag_substring_stalled_offset": outcomeNoAdvice,
		"tied_time_priority_desc":      outcomeNoAdvice,
		// The planner's two estimates differ by under 1%, so the sample of ANALYZE decides. Only a proof sees that.
		"materialized_cte_advisory_lock": outcomeUseless,
		"jsonb_partial_not_implied":      outcomeNoAdvice,
		"lateral_latest_of_rare_key":     outcomeNoAdvice,
		"recently_active_grouped":        outcomeNoAdvice,
	},
	// The modes of `make soak` also have the cases of the mode that they are weaker than.
	"prove-stored-text": {
		"future_backlog_priority_first": outcomeNoAdvice,
		"order_by_case_running_first":   outcomeNoAdvice,
		"tenant_json_key_toasted":       outcomeNoAdvice,
	},
	"pg_monitor-stored-text": {
		"enum_cast_consumer_flag":      outcomeNoAdvice,
		"group_count_opposite_partial": outcomeNoAdvice,
		"distinct_like_prefix":         outcomeNoAdvice,
		"tenant_json_key_toasted":      outcomeNoAdvice,
		"left_join_retry_order_walk":   outcomeUseless,
		"order_by_case_running_first":  outcomeUseless,
		"update_from_future_rows":      outcomeUseless,
	},
	"exporter":      {},
	"no-query-text": {},
}
