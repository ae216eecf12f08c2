// Small inline functions, used from two sources, give the inliner choices and the linker duplicates.
int report(int value);

template <int Sides> struct Polygon {
  int lengths[Sides];
  int perimeter() const {
    int total = 0;
    for (int length : lengths) total += report(length);
    return total;
  }
  int longest() const {
    int best = 0;
    for (int length : lengths) best = length > best ? length : best;
    return best;
  }
  bool closes() const { return perimeter() > 2 * longest(); }
};

inline int clamp(int x, int low, int high) { return x < low ? report(low) : x > high ? report(high) : x; }

int score(const Polygon<3> &a, const Polygon<4> &b);
