package main

import (
	"io"
	"os"
	"regexp"
	"strings"
)

var secretVariable = regexp.MustCompile(
	`^(TEMPORAL_(API_KEY|TLS_CLIENT_KEY_DATA|CODEC_AUTH|GRPC_META_.*)|AWS_(SECRET_ACCESS_KEY|SESSION_TOKEN))$`)

// A value this short is no secret, and hiding it would garble other words.
const shortestSecret = 6

// withoutSecrets blanks the environment's secrets.
// nnc never prints them, but a server or proxy may quote one in an error.
func withoutSecrets(w io.Writer) io.Writer {
	var pairs []string
	for _, variable := range os.Environ() {
		name, value, _ := strings.Cut(variable, "=")
		if value = strings.TrimSpace(value); secretVariable.MatchString(name) && len(value) >= shortestSecret {
			pairs = append(pairs, value, "$"+name)
		}
	}
	return redactor{w, strings.NewReplacer(pairs...)}
}

// A redactor must be given whole messages.
type redactor struct {
	io.Writer
	secrets *strings.Replacer
}

func (r redactor) Write(message []byte) (int, error) {
	_, err := io.WriteString(r.Writer, r.secrets.Replace(string(message)))
	return len(message), err
}
