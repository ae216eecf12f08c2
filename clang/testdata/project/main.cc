#include "shapes.h"

int report(int value) { return value; }

int main(int count, char **) {
  Polygon<3> triangle{{3 * count, 4, 5}};
  Polygon<4> square{{2, 2, 2 * count, 2}};
  return score(triangle, square) + clamp(triangle.perimeter(), 0, count) + square.closes() == 169 ? 0 : 1;
}
