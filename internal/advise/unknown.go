package advise

// unreadScan stops the checks that need to know how the table is read.
func unreadScan(a *analysis) *result {
	if a.scan != nil && (!a.scan.Incomplete || !a.scan.Where.IsTrue()) {
		return nil
	}
	evidence := a.describeAccess() + " The statement's conditions on that table could not be followed"
	if gaps := a.Statement.Gaps; len(gaps) > 0 {
		evidence += ": " + gaps[0]
	}
	return &result{evidence: evidence + ".", final: true, incurable: true}
}
