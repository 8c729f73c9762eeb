/* Marks a text up as XML, and parses that in pieces, with and without namespaces. */
#include "common.h"
#include <ctype.h>
#include <expat.h>

static char *put(char *out, const char *text) { return stpcpy(out, text); }

static char *put_escaped(char *out, const char *text, const char *end) {
    for (; text < end; text++) {
        const char *entity = *text == '<' ? "&lt;" : *text == '&' ? "&amp;" : *text == '"' ? "&#34;" : NULL;
        if (entity) out = put(out, entity);
        else if (*text == '>') out = put(out, "&gt;");
        else *out++ = isprint((unsigned char)*text) ? *text : ' ';
    }
    return out;
}

/* An element named for the line's first word. A short line is an attribute, and a long one is text. */
static char *put_line(char *out, const char *line, const char *end, unsigned number) {
    const char *word = line;
    while (word < end && !isalpha((unsigned char)*word)) word++;
    int length = 0;
    while (word + length < end && length < 12 && isalpha((unsigned char)word[length])) length++;
    if (!length) return put(out, "<blank/><!-- no word here -->\n");
    out += sprintf(out, "<c:%.*s line=\"%u\"", length, word, number);
    if (end - line < 32) return put(put_escaped(put(out, " c:text=\""), line, end), "\"/>\n");
    out = put_escaped(put(out, ">"), line, end);
    return out + sprintf(out, "</c:%.*s>\n", length, word);
}

static size_t mark_up(char *document, const char *text) {
    char *out = put(document, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<file xmlns:c=\"urn:code\"><part>\n");
    unsigned number = 0;
    for (const char *end; (end = strchr(text, '\n')); text = end + 1)
        out = text == end ? put(out, "</part>\n<part>\n") : put_line(out, text, end, ++number);
    return put(out, "</part></file>\n") - document;
}

static void mix(void *sum, size_t value) { *(uint64_t *)sum = *(uint64_t *)sum * 31 + value; }

static void on_start(void *sum, const char *name, const char **attributes) {
    mix(sum, strlen(name));
    for (; *attributes; attributes++) mix(sum, **attributes);
}

static void on_end(void *sum, const char *name) { mix(sum, *name); }

static void on_text(void *sum, const char *text, int length) { mix(sum, length + *text); }

int main(int argc, char **argv) {
    require(argc == 2, "one input file");
    size_t size;
    const char *text = slurp(argv[1], &size);
    char *document = malloc(32 * size + 256);
    size = mark_up(document, text);
    for (int round = 0; round < 12; round++) {
        XML_Parser parser = round % 2 ? XML_ParserCreateNS(NULL, '|') : XML_ParserCreate(NULL);
        uint64_t sum = 0;
        XML_SetHashSalt(parser, round + 1);
        XML_SetUserData(parser, &sum);
        XML_SetElementHandler(parser, on_start, on_end);
        XML_SetCharacterDataHandler(parser, on_text);
        for (size_t at = 0, piece = 4096 << round % 5; at < size; at += piece) {
            const int last = size - at <= piece;
            require(XML_Parse(parser, document + at, last ? size - at : piece, last) == XML_STATUS_OK, "parse");
        }
        printf("%lu lines, %016llx\n", XML_GetCurrentLineNumber(parser), (unsigned long long)sum);
        XML_ParserFree(parser);
    }
    return 0;
}
