package advise

func middleColumnSkipped(a *analysis) *result {
	gap := a.skippedKey()
	if gap < 1 {
		return nil
	}
	return a.describeSkippedKey(gap, "the keys after it narrow nothing")
}
