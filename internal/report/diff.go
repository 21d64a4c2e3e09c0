package report

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/qualify/qualify/internal/bundle"
	"github.com/qualify/qualify/internal/plain"
	"github.com/qualify/qualify/internal/receipt"
)

// Diff writes the differences between two receipts, by topic.
func Diff(w io.Writer, was, now *bundle.Folder) error {
	changes := bundle.Diff(was, now)
	var t terminal
	if len(changes) == 0 {
		t.line("no differences")
	}
	t.changes(changes, len(changes))
	return t.flush(w)
}

// A topic is a row of changes under one heading.
type topic struct {
	Title   string
	Changes []receipt.Change
}

func topics(changes []receipt.Change) (all []topic) {
	for _, c := range changes {
		title := strings.TrimSuffix(c.Topic+" of "+c.Of, " of ")
		if len(all) == 0 || all[len(all)-1].Title != title {
			all = append(all, topic{Title: title})
		}
		last := &all[len(all)-1]
		last.Changes = append(last.Changes, c)
	}
	return all
}

// changes writes at most so many of each topic.
func (t *terminal) changes(changes []receipt.Change, most int) {
	for i, topic := range topics(changes) {
		if i > 0 {
			fmt.Fprintln(t)
		}
		t.line("%s:", topic.Title)
		for _, c := range topic.Changes[:min(len(topic.Changes), most)] {
			switch {
			case c.Topic == bundle.TopicFiles || c.Topic == bundle.TopicInputs:
				t.line("  %-8s %s", c.Kind, c.Name)
			case c.Kind == "changed":
				t.line("  %-8s %s: %s -> %s", c.Kind, c.Name, c.Was, c.Now)
			default:
				t.line("  %-8s %s: %s", c.Kind, c.Name, c.Was+c.Now)
			}
		}
		if len(topic.Changes) > most {
			t.line(`  and more, which "qualify diff" lists`)
		}
	}
}

// repeat writes how a run differs from the one that it repeats.
func (t *terminal) repeat(of *receipt.Repeat) {
	if len(of.Changes) == 0 {
		t.line("results and packages are those of receipt %.12s", of.SHA256)
		return
	}
	t.line("%s from receipt %.12s", plain.Count(len(of.Changes)+of.MoreChanges, "difference"), of.SHA256)
	fmt.Fprintln(t)
	t.changes(of.Changes, screenful/2)
}

// DiffJSON writes each difference as one object a line.
func DiffJSON(w io.Writer, was, now *bundle.Folder) (err error) {
	out := bufio.NewWriter(w)
	enc := jsontext.NewEncoder(out, bundle.Encoding())
	for _, c := range bundle.Diff(was, now) {
		err = cmp.Or(err, json.MarshalEncode(enc, &c))
	}
	return cmp.Or(err, out.Flush())
}
