package main

import "github.com/nnc/nnc/internal/traincli"

func init() { register(traincli.Train(nil), traincli.Collect(nil)) }
