// Package version tells which build of mlx5ctl is running.
package version

import (
	"regexp"
	"runtime/debug"
)

// Set by the linker in release builds.
var release, commit string

// Release returns the version, or "devel" for a build that has none.
func Release() string {
	if release != "" {
		return release
	}
	if info, ok := debug.ReadBuildInfo(); ok && info.Main.Version != "" && info.Main.Version != "(devel)" {
		return info.Main.Version
	}
	return "devel"
}

// Commit returns the commit that was built, or "" if the build did not record it.
func Commit() string {
	if commit != "" {
		return commit
	}
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, setting := range info.Settings {
			if setting.Key == "vcs.revision" {
				return setting.Value
			}
		}
	}
	// 'go install MODULE@COMMIT' records the commit only in the version.
	if match := regexp.MustCompile(`\d{14}-([0-9a-f]{12})$`).FindStringSubmatch(Release()); match != nil {
		return match[1]
	}
	return ""
}
