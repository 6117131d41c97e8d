package dev

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/mlx5ctl/mlx5ctl/internal/driver"
	"github.com/mlx5ctl/mlx5ctl/internal/failure"
)

// Objects says who builds the firmware command that makes a queue. The empty
// value is [ObjectsAuto].
type Objects string

// The kinds of object.
const (
	// ObjectsAuto is verbs, unless a feature or an object referred to needs DevX.
	ObjectsAuto Objects = "auto"
	// ObjectsVerbs leaves it to the kernel. Such an object cannot use DevX objects.
	ObjectsVerbs Objects = "verbs"
	// ObjectsDevX has this package build the command.
	ObjectsDevX Objects = "devx"
)

// UARInterface is the way in which doorbell pages are got from the kernel. The
// empty value is [UARAuto].
type UARInterface string

// The UAR interfaces.
const (
	UARAuto   UARInterface = "auto"   // the object where the kernel grants it
	UARObject UARInterface = "object" // the UAR object
	UARMmap   UARInterface = "mmap"   // the older dynamic mmap command
)

var uarInterfaces = map[UARInterface]driver.UARInterface{
	UARAuto: driver.UARAuto, UARObject: driver.UARObject, UARMmap: driver.UARMmap,
}

// choose looks up an option whose empty value means "auto".
func choose[K ~string, V any](what string, name K, choices map[K]V) (V, error) {
	if name == "" {
		name = "auto"
	}
	choice, ok := choices[name]
	if ok {
		return choice, nil
	}
	var names []string
	for _, known := range slices.Sorted(maps.Keys(choices)) {
		names = append(names, string(known))
	}
	return choice, failure.Inputf("unknown %s %q", what, string(name)).WithHint("choose from %s", strings.Join(names, ", "))
}

// chooseObjects settles the kind of a new object. needsDevX, unless empty, is
// the reason why it cannot be a verbs object.
func (d *Device) chooseObjects(asked Objects, needsDevX string) (driver.Objects, error) {
	devx, err := choose("kind of object", asked, map[Objects]bool{
		ObjectsAuto: needsDevX != "", ObjectsVerbs: false, ObjectsDevX: true,
	})
	switch {
	case err != nil:
		return 0, err
	case devx:
		return driver.DevX, d.Require(FeatureDevX)
	case needsDevX != "":
		return 0, failure.Inputf("verbs objects were asked for, but %s", needsDevX).WithHint("use auto or devx objects")
	}
	return driver.Verbs, nil
}

func publicObjects(objects driver.Objects) Objects {
	if objects == driver.DevX {
		return ObjectsDevX
	}
	return ObjectsVerbs
}

// bounded is a named number and the range that it must lie in.
type bounded struct {
	name           string
	value, low, up int
}

func checkRanges(numbers ...bounded) error {
	for _, n := range numbers {
		if n.value < n.low || n.value > n.up {
			return failure.Inputf("the %s is %d, but must be from %d to %d", n.name, n.value, n.low, n.up)
		}
	}
	return nil
}

func valueOr[T any](given *T, otherwise T) T {
	if given == nil {
		return otherwise
	}
	return *given
}

func closedError(what string) error { return fmt.Errorf("%s is %w", what, ErrClosed) }
