package training

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"github.com/nnc/nnc/internal/jsonfile"
	"github.com/nnc/nnc/internal/room"
	"github.com/nnc/nnc/internal/suggest"
	"github.com/nnc/nnc/training/internal/es"
	"github.com/nnc/nnc/training/internal/ppo"
)

// settings are the numbers that steer learning. A number's tag "range" gives its least and greatest value.
type settings struct {
	Format              int   `json:"nnc_settings"`
	Hidden              []int `json:"hidden" range:"1 1024"`
	Batch               int   `json:"batch" range:"0 100000"`
	UpdatesPerIteration int   `json:"updates_per_iteration" range:"1 100000"`
	ValidationModules   int   `json:"validation_modules" range:"1 100000"`
	Patience            int   `json:"patience" range:"0 1000000000"`

	PPO ppo.Settings `json:"ppo,omitzero"`
	ES  es.Settings  `json:"es,omitzero"`
}

const (
	settingsVersion = 1
	mostLayers      = 8
)

// defaultSettings keep validation, which ends each iteration, from costing much beside the iteration.
func defaultSettings(d Description, algorithm Algorithm) settings {
	s := settings{
		Format: settingsVersion, UpdatesPerIteration: 1, ValidationModules: 16, Patience: 1000,
		// With 60 inputs this is about 3,400 multiplications an option, which compiled code does in a few microseconds.
		Hidden: []int{40, 24},
		PPO:    ppo.Defaults(d.Fast, d.Credits), ES: es.Defaults(d.Fast),
	}
	if d.Parts { // its iterations have several times the episodes of the others
		s.ValidationModules = 40
	}
	if d.Fast {
		s.ValidationModules = 64
	}
	switch {
	case d.Fast && algorithm == PPO:
		s.UpdatesPerIteration, s.Hidden = 100, []int{32}
	case d.Fast && algorithm == ES: // it needs episodes in proportion to the parameters
		s.UpdatesPerIteration, s.Hidden = 100, []int{}
	}
	return s
}

// settingsFor lays the options' file, and then their batch, over the defaults. It keeps only their algorithm's part.
func settingsFor(d Description, o TrainOptions) (settings, error) {
	s := defaultSettings(d, o.Algorithm)
	if o.Settings != "" {
		if err := s.read(o.Settings); err != nil {
			return s, fmt.Errorf("settings %s: %w", o.Settings, err)
		}
	}
	if o.Batch > 0 {
		s.Batch = o.Batch
	}
	if o.Algorithm != PPO {
		s.PPO = ppo.Settings{}
	}
	if o.Algorithm != ES {
		s.ES = es.Settings{}
	}
	return s, nil
}

func (s *settings) read(path string) error {
	data, err := room.ReadFile(path)
	if err != nil {
		return err
	}
	var given map[string]any
	if err := jsonfile.Decode(data, &struct{}{}); err != nil {
		return err
	}
	if err := jsonfile.Decode(data, &given); err != nil {
		return err
	}
	if version, _ := given["nnc_settings"].(float64); version > settingsVersion {
		return fmt.Errorf("it has format version %v, and this nnc reads up to %d: use a newer nnc",
			version, settingsVersion)
	}
	if err := jsonfile.Decode(data, s); err != nil {
		return err
	}
	if s.Format = settingsVersion; len(s.Hidden) > mostLayers {
		return fmt.Errorf("hidden lists %d layers, and the most is %d", len(s.Hidden), mostLayers)
	}
	return checkSettings(given, reflect.TypeFor[settings](), "")
}

// checkSettings refuses names that the type lacks, and numbers outside their ranges.
func checkSettings(given map[string]any, t reflect.Type, prefix string) error {
	fields := map[string]reflect.StructField{}
	for _, field := range reflect.VisibleFields(t) {
		name, _, _ := strings.Cut(field.Tag.Get("json"), ",")
		fields[name] = field
	}
	for _, name := range slices.Sorted(maps.Keys(given)) {
		field, isKnown := fields[name]
		if !isKnown {
			return fmt.Errorf("no setting is called %q%s",
				prefix+name, suggest.Hint(name, slices.Sorted(maps.Keys(fields))))
		}
		values := []any{given[name]}
		switch value := given[name].(type) {
		case map[string]any:
			if err := checkSettings(value, field.Type, prefix+name+"."); err != nil {
				return err
			}
			continue
		case []any:
			values = value
		}
		var least, most float64
		_, unbounded := fmt.Sscan(field.Tag.Get("range"), &least, &most)
		for _, value := range values {
			if value == nil {
				return fmt.Errorf("%s is null: leave it out to get its default", prefix+name)
			}
			if number, _ := value.(float64); unbounded == nil && (number < least || number > most) {
				return fmt.Errorf("%s must be from %s to %s, not %s",
					prefix+name, spell(least), spell(most), spell(number))
			}
		}
	}
	return nil
}

func spell(number float64) string { return strconv.FormatFloat(number, 'f', -1, 64) }

// text is JSON that can be read again as a file of settings.
func (s settings) text() []byte {
	text, _ := json.Marshal(s) // it holds only numbers that were JSON
	return text
}

// byName spells each setting, under a name such as "ppo.rate".
func (s settings) byName() map[string]string {
	named := map[string]string{}
	var add func(prefix string, text []byte)
	add = func(prefix string, text []byte) {
		var members map[string]json.RawMessage
		if json.Unmarshal(text, &members) != nil {
			named[prefix] = string(text)
		}
		for name, value := range members {
			add(strings.TrimPrefix(prefix+"."+name, "."), value)
		}
	}
	add("", s.text())
	return named
}
