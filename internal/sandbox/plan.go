package sandbox

import (
	"cmp"
	"encoding/json"
	"errors"
	"strings"

	"github.com/pgflatline/pgflatline/internal/sqltext"
	"github.com/pgflatline/pgflatline/internal/stats"
)

type planNode struct {
	Type         string     `json:"Node Type"`
	Relationship string     `json:"Parent Relationship"`
	Schema       string     `json:"Schema"`
	Relation     string     `json:"Relation Name"`
	Alias        string     `json:"Alias"`
	Index        string     `json:"Index Name"`
	ExpectedRows float64    `json:"Plan Rows"`
	Rows         float64    `json:"Actual Rows"`
	Loops        float64    `json:"Actual Loops"`
	SharedHit    float64    `json:"Shared Hit Blocks"`
	SharedRead   float64    `json:"Shared Read Blocks"`
	LocalHit     float64    `json:"Local Hit Blocks"`
	LocalRead    float64    `json:"Local Read Blocks"`
	Children     []planNode `json:"Plans"`
}

// readPlan reads EXPLAIN (VERBOSE, FORMAT JSON). realNames has the real name of each temporary table and index.
func readPlan(text string, realNames map[string]sqltext.Name) (plan stats.Plan, err error) {
	var plans []struct {
		Plan   planNode
		Millis *float64 `json:"Execution Time"`
	}
	if err := json.Unmarshal([]byte(text), &plans); err != nil || len(plans) != 1 {
		return plan, errors.Join(errors.New("the server's plan could not be read"), err)
	}
	top := plans[0].Plan
	plan.Pages, plan.Rows = top.SharedHit+top.SharedRead+top.LocalHit+top.LocalRead, top.Rows
	if millis := plans[0].Millis; millis != nil {
		plan.Measured, plan.Seconds = true, *millis/1000
	}
	for _, child := range top.Children {
		if top.Type == "ModifyTable" && child.Relationship != "InitPlan" && child.Relationship != "SubPlan" {
			plan.Rows = max(plan.Rows, child.Rows)
		}
	}
	plan.Scans, plan.Limited, plan.Aggregated = top.scans(realNames), top.most(planNode.limited), top.most(planNode.aggregated)
	return plan, nil
}

func (n planNode) scans(realNames map[string]sqltext.Name) (scans []stats.PlanScan) {
	if n.Relation != "" && n.Type != "ModifyTable" {
		scan := stats.PlanScan{Table: sqltext.Name{Schema: n.Schema, Name: n.Relation}, Alias: n.Alias, ExpectedRows: n.ExpectedRows, Rows: n.Rows * n.Loops}
		if name, copied := realNames[n.Relation]; copied {
			scan.Table = name
		}
		for _, index := range n.indexes() {
			scan.Indexes = append(scan.Indexes, cmp.Or(realNames[index].Name, index))
		}
		scans = append(scans, scan)
	}
	for _, child := range n.Children {
		scans = append(scans, child.scans(realNames)...)
	}
	return scans
}

// indexes includes those of a bitmap.
func (n planNode) indexes() (names []string) {
	if n.Index != "" {
		names = append(names, n.Index)
	}
	for _, child := range n.Children {
		if child.Relation == "" && strings.HasPrefix(child.Type, "Bitmap") {
			names = append(names, child.indexes()...)
		}
	}
	return names
}

// most returns the highest count of any node.
func (n planNode) most(count func(planNode) float64) float64 {
	most := count(n)
	for _, child := range n.Children {
		most = max(most, child.most(count))
	}
	return most
}

func (n planNode) limited() float64 {
	if n.Type != "Limit" {
		return 0
	}
	return n.Rows
}

func (n planNode) aggregated() (rows float64) {
	for _, child := range n.Children {
		if (n.Type == "Aggregate" || n.Type == "WindowAgg") && child.Relationship == "Outer" {
			rows = child.Rows * child.Loops
		}
	}
	return rows
}
