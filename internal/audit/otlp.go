package audit

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// maxSpanSize leaves room for an event of 1 MiB, escaped, beside a span's other attributes.
const maxSpanSize = 16 << 20

// spanPath leads from an export to its spans. Protobuf's JSON has two spellings of each name.
var spanPath = [][]string{{"resourceSpans", "resource_spans"}, {"scopeSpans", "scope_spans"}, {"spans"}}

// signals are the keys of an export. The Collector writes all three kinds to one file.
var signals = []string{"resourceSpans", "resource_spans", "resourceLogs", "resource_logs", "resourceMetrics", "resource_metrics"}

// isOTLP looks at the first key of a file. An export with nothing in it is {}.
func isOTLP(head []byte) bool {
	in := jsontext.NewDecoder(bytes.NewBuffer(head))
	for empty := false; ; empty = true {
		open, err := in.ReadToken()
		if err != nil || open.Kind() != '{' {
			return empty && errors.Is(err, io.EOF)
		}
		if key, err := in.ReadToken(); err != nil || key.Kind() != '}' {
			return err == nil && slices.Contains(signals, key.String())
		}
	}
}

// An otlpReader streams spans from exports, which may be one a line or indented.
type otlpReader struct {
	*worker
	source   io.Reader
	in       *jsontext.Decoder
	file     int
	newlines int // in all that was read
	pending  int // bytes read since the last token or span
	event    []byte
}

func (r *otlpReader) Read(p []byte) (int, error) {
	if r.pending > maxSpanSize {
		return 0, fmt.Errorf("a span is larger than %d MiB", maxSpanSize>>20)
	}
	n, err := r.source.Read(p[:min(len(p), 16<<10)])
	r.pending, r.newlines = r.pending+n, r.newlines+bytes.Count(p[:n], []byte("\n"))
	return n, err
}

func (r *otlpReader) place() place {
	unread := r.in.UnreadBuffer()
	unread = unread[len(unread)-len(bytes.TrimLeft(unread, " \t\r\n,")):]
	return place{r.file, 1 + r.newlines - bytes.Count(unread, []byte("\n"))}
}

func (w *worker) readOTLP(source io.Reader, file int) {
	r := &otlpReader{worker: w, source: source, file: file}
	r.in = jsontext.NewDecoder(r)
	var err error
	for err == nil && r.in.PeekKind() != 0 {
		err = r.object(0)
	}
	if err == nil {
		_, err = r.in.ReadToken() // says why nothing could be peeked
	}
	if err != io.EOF { //nolint:errorlint // only the bare value is the end between two exports
		w.refuse(r.place(), err)
	}
}

func (r *otlpReader) token() (jsontext.Token, error) {
	r.pending = 0
	return r.in.ReadToken()
}

// each reads the object or list at hand, or a null.
func (r *otlpReader) each(open, closer jsontext.Kind, item func() error) error {
	token, err := r.token()
	if err != nil || token.Kind() == 'n' && r.in.StackDepth() > 0 {
		return err
	}
	if token.Kind() != open {
		return fmt.Errorf("this isn't OTLP/JSON: %v was expected", open)
	}
	for err == nil && r.in.PeekKind() != closer {
		err = item()
	}
	if err == nil {
		_, err = r.token()
	}
	return err
}

func (r *otlpReader) object(level int) error {
	if level == len(spanPath) {
		return r.span()
	}
	keys, isExport := 0, level > 0
	err := r.each('{', '}', func() error {
		token, err := r.token()
		if err != nil {
			return err
		}
		key := token.String()
		keys, isExport = keys+1, isExport || slices.Contains(signals, key)
		if slices.Contains(spanPath[level], key) {
			return r.each('[', ']', func() error { return r.object(level + 1) })
		}
		for depth := r.in.StackDepth(); ; {
			if _, err := r.token(); err != nil || r.in.StackDepth() == depth {
				return err
			}
		}
	})
	if err == nil && keys > 0 && !isExport {
		return errors.New(`in an OTLP file, an object has no "resourceSpans"; keep events in JSON Lines in a file of their own`)
	}
	return err
}

// span turns the attributes lineage.KEY into an event's JSON, so that both formats meet the same reader.
func (r *otlpReader) span() error {
	var span struct {
		Attributes []struct {
			Key   string         `json:"key"`
			Value jsontext.Value `json:"value"`
		} `json:"attributes"`
	}
	at := r.place()
	r.pending = 0
	if err := json.UnmarshalDecode(r.in, &span); err != nil {
		return err
	}
	r.event = append(r.event[:0], '{')
	for _, attribute := range span.Attributes {
		key, ok := strings.CutPrefix(attribute.Key, "lineage.")
		if !ok || attribute.Value == nil {
			continue
		}
		var value anyValue
		if err := json.Unmarshal(attribute.Value, &value, json.MatchCaseInsensitiveNames(true)); err != nil {
			return fmt.Errorf("%.80s: %w", attribute.Key, err)
		}
		r.event = appendKey(r.event, key)
		if text := value.String; text == nil || *text == "" || key != "scope" && key != "params" {
			r.event = value.appendJSON(r.event)
		} else if jsontext.Value(*text).IsValid() {
			r.event = append(r.event, *text...)
		} else {
			r.refuse(at, fmt.Errorf("%s is a string, but not valid JSON; an SDK's limit on the length of attributes may have cut it", attribute.Key))
			return io.EOF
		}
	}
	if len(r.event) == 1 {
		return nil // some other span
	}
	r.event = append(r.event, '}')
	if err := r.take(view(r.event), at); err != nil {
		r.refuse(at, fmt.Errorf("in a span's lineage attributes, %w", err))
		return io.EOF
	}
	return nil
}

// An anyValue is the value of an attribute. With no field set, it is null.
type anyValue struct {
	String *string        `json:"stringValue"`
	Bytes  *string        `json:"bytesValue"`
	Bool   *bool          `json:"boolValue"`
	Int    jsontext.Value `json:"intValue"`
	Double jsontext.Value `json:"doubleValue"`
	Array  *struct {
		Values []anyValue `json:"values"`
	} `json:"arrayValue"`
	Map *struct {
		Values []struct {
			Key   string   `json:"key"`
			Value anyValue `json:"value"`
		} `json:"values"`
	} `json:"kvlistValue"`
}

func appendString(b []byte, text string) []byte {
	b, _ = jsontext.AppendQuote(b, text) // the decoder let only UTF-8 through
	return b
}

func appendComma(b []byte) []byte {
	if last := b[len(b)-1]; last == '{' || last == '[' {
		return b
	}
	return append(b, ',')
}

func appendKey(b []byte, key string) []byte { return append(appendString(appendComma(b), key), ':') }

func (v *anyValue) appendJSON(b []byte) []byte {
	switch {
	case v.String != nil || v.Bytes != nil:
		return appendString(b, *cmp.Or(v.String, v.Bytes))
	case v.Bool != nil:
		return fmt.Append(b, *v.Bool)
	case v.Array != nil:
		b = append(b, '[')
		for i := range v.Array.Values {
			b = v.Array.Values[i].appendJSON(appendComma(b))
		}
		return append(b, ']')
	case v.Map != nil:
		b = append(b, '{')
		for i := range v.Map.Values {
			b = v.Map.Values[i].Value.appendJSON(appendKey(b, v.Map.Values[i].Key))
		}
		return append(b, '}')
	}
	for _, number := range []jsontext.Value{v.Int, v.Double} {
		// A 64-bit integer comes as a string. "NaN" stays one, which no limit on numbers admits.
		if bare := jsontext.Value(bytes.Trim(number, `"`)); bare.Kind() == '0' && bare.IsValid() {
			return append(b, bare...)
		} else if number.Kind() == '"' {
			return append(b, number...)
		}
	}
	return append(b, "null"...)
}
