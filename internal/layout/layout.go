// Package layout holds only tests: of the directions in which packages import each other, and of the public API.
package layout
