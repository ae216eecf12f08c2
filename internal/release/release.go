// Package release builds the SavedModels under policies/ into nnc: go generate ./internal/release.
package release

//go:generate go run ./generate ../../policies
