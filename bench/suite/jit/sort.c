long kernel(long count) {
  int items[64] = {0};
  for (int i = 0; i < count; i++) {
    int item = i * 37 % 101, place = i;
    for (; place > 0 && items[place - 1] > item; place--) items[place] = items[place - 1];
    items[place] = item;
  }
  return items[count / 2];
}
