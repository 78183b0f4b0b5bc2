package stats

// PlanCalls counts a statement's calls by the kind of plan that they got. It is zero where the server does not say.
type PlanCalls struct{ Generic, Custom int64 }

// OnlyCustom reports whether every call is known to have been planned for its own values.
func (p PlanCalls) OnlyCustom() bool { return p.Custom > 0 && p.Generic == 0 }

// PlanCallsSince is the growth since an earlier reading of the same entry.
func (c StatementCounters) PlanCallsSince(before StatementCounters) PlanCalls {
	calls, generic, custom := float64(c.Calls), float64(c.GenericPlanCalls), float64(c.CustomPlanCalls)
	subtract([]counter{{&calls, float64(before.Calls)}, {&generic, float64(before.GenericPlanCalls)}, {&custom, float64(before.CustomPlanCalls)}}, nil)
	return PlanCalls{Generic: int64(generic), Custom: int64(custom)}
}
