package driver

import (
	"fmt"
	"slices"

	"github.com/nnc/nnc/compiler/internal/front/frontend"
	"github.com/nnc/nnc/internal/suggest"
)

func overridable(model frontend.Model) []frontend.Port {
	if overrider, ok := model.(frontend.Overrider); ok {
		return overrider.Overridable()
	}
	return nil
}

// override makes inputs of the named initializers, after the model's own.
func override(model frontend.Model, names []string) error {
	for i, name := range names {
		ports := overridable(model)
		var offered []string
		for _, port := range ports {
			offered = append(offered, port.Name)
		}
		switch at := slices.Index(offered, name); {
		case at >= 0:
			model.(frontend.Overrider).Override(ports[at])
		case slices.Contains(names[:i], name):
			return fmt.Errorf("%q is overridden twice", name)
		default:
			return fmt.Errorf("cannot override %q: only an initializer that is also listed as an input can be, "+
				"from IR version 4 on%s", name, suggest.Hint(name, offered))
		}
	}
	return nil
}

// Overridable lists the initializers that Config.Overrides could still name.
func (s *Session) Overridable() []frontend.Port {
	if s.planner == nil {
		return nil
	}
	return s.planner.Overridable
}
