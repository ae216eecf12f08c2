---
GlowToolsVersion: nnc
NncFormat: 1
...
---
GraphPreLowerHash: 0x92DD5B3467EA9241
Inputs: [x]
Weights:
  grouped.w: float32[4,2,3,3] a58f2b7d
  head.w: float32[144,5] 04512475
  stem.w: float32[4,3,3,3] 706091c1
...
---
- NodeOutputName: x
  Min: -3.22050619e+00
  Max: 3.30177522e+00
  Histogram: [8, 26, 132, 294, 468, 388, 262, 103, 42, 5]
  Channels:
    Axis: 1
    Count: 576
    Min: [-3.221, -3.063, -3.218]
    Max: [3.302, 2.835, 3.09]
    Mean: [-0.01724, -0.05634, 0.05294]
    Deviation: [0.981, 0.9942, 0.9502]
- NodeOutputName: relu1_out
  Min: 0.00000000e+00
  Max: 4.81482792e+00
  Histogram: [1595, 257, 207, 110, 75, 32, 19, 6, 1, 2]
  Channels:
    Axis: 1
    Count: 576
    Min: [0, 0, 0, 0]
    Max: [4.089, 3.008, 4.815, 3.57]
    Mean: [0.5039, 0.2598, 0.6802, 0.329]
    Deviation: [0.7586, 0.5056, 0.8753, 0.5983]
- NodeOutputName: relu2_out
  Min: 0.00000000e+00
  Max: 4.57736826e+00
  Histogram: [1176, 448, 248, 171, 122, 71, 42, 12, 7, 7]
- NodeOutputName: head_out
  Min: -8.56271935e+00
  Max: 7.52111292e+00
  Histogram: [4, 2, 7, 6, 11, 18, 16, 11, 4, 1]
...
