// Package units writes quantities for people.
package units

import "fmt"

// Bytes writes a size in the largest of B, KiB and MiB that it reaches.
func Bytes(count int) string {
	switch {
	case count >= 1<<20:
		return fmt.Sprintf("%.1f MiB", float64(count)/(1<<20))
	case count >= 1<<10:
		return fmt.Sprintf("%.1f KiB", float64(count)/(1<<10))
	}
	return fmt.Sprintf("%d B", count)
}
