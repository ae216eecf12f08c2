#include "shapes.h"

static int weigh(int x, bool heavy) { return heavy ? clamp(x * x, 0, 1000) + report(x) : x; }

int score(const Polygon<3> &a, const Polygon<4> &b) {
  return weigh(a.perimeter(), a.closes()) + weigh(b.longest(), false) + clamp(b.perimeter(), 5, 20) + b.closes();
}
