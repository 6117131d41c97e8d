//go:build linux

package pci

import (
	"encoding/json"
	"fmt"
	"strings"
)

// QEMUOption returns the option, quoted for a shell, that plugs the adapter
// behind a socket into a guest. Without posted writes the guest waits for each
// store, so that no doorbell is overtaken by the guest's next step.
func QEMUOption(socket string) string {
	path, _ := json.Marshal(socket) // a string always encodes
	device := fmt.Sprintf(`{"driver":"vfio-user-pci","x-no-posted-writes":true,"socket":{"type":"unix","path":%s}}`, path)
	return "-device '" + strings.ReplaceAll(device, "'", `'\''`) + "'"
}
