package advise

func primaryKeyWalk(a *analysis) *result {
	if !a.walks() || !a.driver.Primary || a.has(BacklogSorted) {
		return nil
	}
	return &result{indexCures: true, evidence: "The planner walks the primary key, hoping to meet matching rows early, and throws away what it meets." +
		a.expectation() + " " + a.describeAccess()}
}
