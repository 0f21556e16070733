// The tokens of PTX and the names that it declares, for ptx_parse.c.
#ifndef PTX_SCAN_H
#define PTX_SCAN_H

#include "ptx.h"

#include <ctype.h>
#include <setjmp.h>

#define TOKEN 4096 // the symbol of a template can be long

// An argument of a call is kept in local memory. A function's value is where its text starts.
typedef enum { REGISTER, PLACE, LABEL, DYNAMIC_SHARED, ARGUMENT, CALLEE } NameKind;

typedef struct {
  const char *text; // in the PTX, so with no terminator
  size_t length;
  size_t hidden; // what its bucket had before
  NameKind kind;
  u64 value;
  unsigned count; // of a family of registers such as %r<4>, or a function's line
} Name;

typedef struct {
  const char *next;
  int line;
  char token[TOKEN];
  Name *names, *jumps;
  size_t name_count, jump_count;
  size_t buckets[1 << 12]; // each has the number, from 1, of the latest name with its hash
  size_t module_shared;
  int nesting;
  bool names_argument; // the instruction that is being read
  Program *program;
  Kernel *kernel;
  jmp_buf *failed;
  bool invalid; // the failure is not for want of simulation
} Parser;

static _Noreturn void reject(Parser *p, const char *why, const char *what) {
  snprintf(p->program->error, sizeof p->program->error, "line %d; error: %s '%.80s'", p->line, why, what);
  longjmp(*p->failed, 1);
}

static bool in_word(char c) { return isalnum((unsigned char)c) || (c && strchr("_.%$", c)); }

static void skip_space(Parser *p) {
  for (const char *end;;) {
    if (isspace((unsigned char)*p->next)) end = p->next + 1;
    else if (!strncmp(p->next, "//", 2)) end = p->next + strcspn(p->next, "\n");
    else if (!strncmp(p->next, "/*", 2) && (end = strstr(p->next + 2, "*/"))) end += 2;
    else return;
    while (p->next < end) p->line += *p->next++ == '\n';
  }
}

static void advance(Parser *p) {
  skip_space(p);
  size_t n = 0;
  while (in_word(p->next[n])) n++;
  if (!n && *p->next) n = 1;
  if (n >= TOKEN) reject(p, "name too long", p->next);
  memcpy(p->token, p->next, n);
  p->token[n] = 0;
  p->next += n;
}

static bool is(const Parser *p, const char *text) { return !strcmp(p->token, text); }

static bool accept(Parser *p, const char *text) {
  if (!is(p, text)) return false;
  advance(p);
  return true;
}

static void expect(Parser *p, const char *text) {
  if (!accept(p, text)) reject(p, "syntax error near", p->token);
}

static void skip_line(Parser *p) {
  p->next += strcspn(p->next, "\n");
  advance(p);
}

static u64 integer(Parser *p) {
  bool negative = accept(p, "-");
  char *end;
  u64 value = strtoull(p->token, &end, 0);
  if (end == p->token || (*end && strcmp(end, "U"))) reject(p, "expected a number near", p->token);
  advance(p);
  return negative ? -value : value;
}

static Name token_name(const Parser *p) { return (Name){.text = p->next - strlen(p->token), .length = strlen(p->token)}; }

static _Noreturn void reject_name(Parser *p, const char *why, const Name *name) {
  snprintf(p->token, TOKEN, "%.*s", (int)name->length, name->text);
  reject(p, why, p->token);
}

static size_t *bucket(Parser *p, const Name *name) {
  size_t hash = 0;
  for (size_t i = 0; i < name->length; i++) hash = hash * 31 + name->text[i];
  return &p->buckets[hash % LENGTH(p->buckets)];
}

// Returns the latest name with the text of another, or null.
static const Name *look_up(Parser *p, const Name *wanted) {
  for (size_t i = *bucket(p, wanted); i; i = p->names[i - 1].hidden)
    if (p->names[i - 1].length == wanted->length && !memcmp(p->names[i - 1].text, wanted->text, wanted->length)) return &p->names[i - 1];
  return NULL;
}

static Name *declare(Parser *p, NameKind kind, u64 value) {
  if (!in_word(*p->token) || *p->token == '.' || isdigit((unsigned char)*p->token)) reject(p, "expected a name near", p->token);
  Name *name = &APPEND(p->names, p->name_count);
  *name = token_name(p);
  name->kind = kind, name->value = value, name->hidden = *bucket(p, name);
  *bucket(p, name) = p->name_count;
  advance(p);
  return name;
}

// Forgets all but the first names.
static void forget(Parser *p, size_t count) {
  for (; p->name_count > count; p->name_count--) *bucket(p, &p->names[p->name_count - 1]) = p->names[p->name_count - 1].hidden;
}

#endif
