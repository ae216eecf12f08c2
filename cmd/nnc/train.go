package main

import "github.com/nnc/nnc/cmd/internal/train"

func init() { register(train.Train(nil), train.Collect(nil), train.AB(), train.Tune()) }
