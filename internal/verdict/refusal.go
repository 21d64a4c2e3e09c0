package verdict

import "strings"

// A Refusal stops a command before anything runs, and says how to go on.
type Refusal struct {
	Problem string
	Details []string // one line for each fault
	Hint    string
}

func (r *Refusal) Error() string {
	lines := []string{r.Problem}
	for _, d := range r.Details {
		lines = append(lines, "  "+d)
	}
	if r.Hint != "" {
		lines = append(lines, "hint: "+r.Hint)
	}
	return strings.Join(lines, "\n")
}
