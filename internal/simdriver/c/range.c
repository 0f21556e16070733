// A treap of disjoint ranges. Each node knows the largest range below it, for first-fit searches.
#include "sim.h"

static u64 priority(const Range *r) {
  u64 x = r->base * 0x9E3779B97F4A7C15ull;
  return (x ^ x >> 31) * 0xD6E8FEB86659FD93ull;
}

static size_t largest(const Range *r) { return r ? r->largest : 0; }

static Range *update(Range *r) {
  r->largest = MAX(r->size, MAX(largest(r->left), largest(r->right)));
  return r;
}

static Range *merge(Range *low, Range *high) {
  if (!low || !high) return low ? low : high;
  if (priority(low) > priority(high)) {
    low->right = merge(low->right, high);
    return update(low);
  }
  high->left = merge(low, high->left);
  return update(high);
}

static void split(Range *tree, CUdeviceptr base, Range **below, Range **rest) {
  if (!tree) {
    *below = *rest = NULL;
  } else if (tree->base < base) {
    split(tree->right, base, &tree->right, rest);
    *below = update(tree);
  } else {
    split(tree->left, base, below, &tree->left);
    *rest = update(tree);
  }
}

void range_insert(Range **tree, Range *range) {
  if (*tree && priority(*tree) > priority(range)) {
    range_insert(range->base < (*tree)->base ? &(*tree)->left : &(*tree)->right, range);
    update(*tree);
    return;
  }
  split(*tree, range->base, &range->left, &range->right);
  *tree = update(range);
}

void range_remove(Range **tree, Range *range) {
  if (*tree == range) {
    *tree = merge(range->left, range->right);
    return;
  }
  range_remove(range->base < (*tree)->base ? &(*tree)->left : &(*tree)->right, range);
  update(*tree);
}

Range *range_overlap(Range *tree, CUdeviceptr base, size_t size) {
  while (tree) {
    if (base >= tree->base + tree->size) tree = tree->right;
    else if (base < tree->base && size <= tree->base - base) tree = tree->left;
    else break;
  }
  return tree;
}

Range *range_fit(Range *tree, size_t size) {
  if (largest(tree) < size) return NULL;
  for (;;) {
    if (largest(tree->left) >= size) tree = tree->left;
    else if (tree->size >= size) return tree;
    else tree = tree->right;
  }
}
