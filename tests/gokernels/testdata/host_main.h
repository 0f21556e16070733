// For each run it reads a kernel's number, a, b, the length of x and its memory, and writes that memory and the record.
int main() {
  for (i64 head[4]; fread(head, sizeof head, 1, stdin) == 1;) {
    alignas(16) static char memory[MEMORY_BYTES];
    static u64 flag, record[8];
    if (fread(memory, sizeof memory, 1, stdin) != 1) return 1;
    flag = 0, memset(record, 0, sizeof record);
    if (!setjmp(go_ended)) kernels[head[0]](head[1], head[2], memory + X_AT, head[3], memory + OUT_AT, OUT_LENGTH, {&flag, record, 1, 0});
    fwrite(memory, sizeof memory, 1, stdout);
    fwrite(record, sizeof record, 1, stdout);
    fflush(stdout);
  }
}
