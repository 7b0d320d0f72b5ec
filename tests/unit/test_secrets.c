#include <glib.h>

#include "suites.h"
#include "symbols/secrets.h"

#define KEY "AKIAIOSFODNN7EXAMPLE"

struct example {
    const char *path, *text;
    const char *blanked; /* NULL if it stays as it is */
};

static const struct example lines[] = {
    {"a.py", "f(x.to(\"cuda:0\"), b['input_ids'], b[\"attention_mask\"], 'bfloat16', '')", NULL},
    {"a.py", "print(f\"step {step} loss {self.running_loss.item():#>10.4f}\")  # don't log", NULL},
    {"a.py", "Wav2Vec2ForPreTraining.load(scaled_dot_product_attention // 2)", NULL},
    {"a.py", "f('fifteen letters', 'sixteen  letters')", "f('fifteen letters', '...')"},
    {"a.py", "f('損失の値を記録する')", NULL},
    {"a.py", "f('Tr0ub4dor&3', 'top 1 error')", "f('...', 'top 1 error')"},
    {"a.py", "f(password='abc', key='loss', h={'token': b\"x\"})",
     "f(password='...', key='loss', h={'token': b\"...\"})"},
    {"a.py", "def f(password: str = 'abc', token: str | None = ('a b'), name: str = 'x'):",
     "def f(password: str = '...', token: str | None = ('...'), name: str = 'x'):"},
    {"a.py", "f(pwd != 'abc', {'X-Api-Key': 'abc'}, get('DB_PASSWORD', 'abc'), token, 'cuda')",
     "f(pwd != '...', {'X-Api-Key': '...'}, get('DB_PASSWORD', '...'), token, 'cuda')"},
    {"a.py", "log({'val/top1_acc': b['decoder_input_ids'], 'x': s['layer1.0.weight']})", NULL},
    {"a.py", "f('correct_horse_battery', b['sk_live_a1b2c3d4e5f6'], {'" KEY "': 1})",
     "f('...', b['...'], {'...': 1})"},
    {"a.py", "isinstance(m, Qwen2VLForConditionalGeneration)", NULL},
    {"a.py", "is wJalrXUtnFEMIK7MDENGbPxRfiCY", "is ..."},
    {"a.py", "f(\"" KEY "\", rb'" KEY "', '''" KEY "''').item()",
     "f(\"...\", rb'...', '''...''').item()"},
    {"a.py", "f('a\\'b" KEY "\\\\', r\"\\\"#" KEY "\", x)", "f('...', r\"...\", x)"},
    {"a.py", "f('AKIAI' \"OSFOD\" + 'NNXEX' u'AMPLE', 'AKIAI', 'OSFOD')",
     "f('...' \"...\" + '...' u'...', 'AKIAI', 'OSFOD')"},
    {"a.py", "f(f'{{" KEY "}} {loss.item()!r} {b['x']} {g(\"" KEY "\")}')",
     "f(f'...{loss.item()!r}...{b['x']}...{g(\"...\")}')"},
    {"a.py", "f(F'{x:{width}}" KEY "', t'AKIAIOSF{x}ODNNXEXAMPLE')",
     "f(F'{x:{width}}...', t'...{x}...')"},
    {"a.py", "x if y else'{" KEY "}'", "x if y else'...'"},
    {"a.py", "f(x)  # it's hf_abcdefghijklmnop or 'correct horse battery' now",
     "f(x)  # it's ... or '...' now"},
    {"a.py", "f(x, 'AKIAI...", "f(x, '..."},
    {"a.py", "sk-abcdefghijklmnop\"\"\").item()", "...\"\"\"..."},
    {"a.py", "sk-abcdefghijklmnop').item()", "...'..."},
    {"a.py", "f('AKIAIOSFOD'  # and 'NNXEXAMPLE')", "f('...'"},
    {"a.py", "key " KEY " {loss.item()}", "key ... {loss.item()}"},
    {"a.cu", "f(1'000, '\"', u8\"" KEY "\", '\\'', /*non_blocking=*/true); // " KEY,
     "f(1'000, '\"', u8\"...\", '\\'', /*non_blocking=*/true); // ..."},
    {"a.cpp", "f(R\"x()\" " KEY "\\)x\", \"AKIAIOSF\" /* a */ \"ODNNXEXAMPLE\", \"{}\");",
     "f(R\"x(...)x\", \"...\" /* a */ \"...\", \"{}\");"},
    {"/torch/version.py", "__version__ = '2.6.0.dev20241112+cu121'", NULL},
};

static const struct example files[] = {
    {"a.py", "f('''a\n" KEY " '\n''').item()\ng()\n", "f('''...'''\n\n).item()\ng()\n"},
    {"a.py", "f('AKIAIOSF\\\nODNNXEXAMPLE', x)\n", "f('...'\n, x)\n"},
    {"a.py", "f('AKIAIOSF'  # a\n  'ODNNXEXAMPLE')\n", "f('...'  \n  '...')\n"},
    {"a.py", "a = 'AKIAIOSF'\n'ODNNXEXAMPLE'\n", NULL},
    {"a.py", "f(f'''\nsome words of a key {x.item()}\nmore''')\n",
     "f(f'''\n...{x.item()}\n...''')\n"},
    {"a.py", "@wrap  # why\ndef f(a):  # why\n  a @ a  # why\n",
     "@wrap  \ndef f(a):  # why\n  a @ a  # why\n"},
    {"a.py", "f('left open\ng('x')\n", "f('...\ng('x')\n"},
    {"a.c", "#define A \"AKIAIOSF\" \\\n  \"ODNNXEXAMPLE\"\n/* don't\n */ f(\"x\");\n",
     "#define A \"...\" \\\n  \"...\"\n/* don't\n */ f(\"x\");\n"},
};

START_TEST(a_line_loses_what_may_be_secret_and_no_more_when_it_is_read_back)
{
    for (const struct example *each = lines; each < lines + G_N_ELEMENTS(lines); each++) {
        g_autofree char *once = secrets_blank_line(each->path, each->text);
        g_autofree char *twice = secrets_blank_line(each->path, once);
        ck_assert_str_eq(once, each->blanked ? each->blanked : each->text);
        ck_assert_str_eq(twice, once);
    }
}

START_TEST(a_literal_is_followed_across_lines_which_keep_their_numbers)
{
    for (const struct example *each = files; each < files + G_N_ELEMENTS(files); each++) {
        g_autofree char *blanked = secrets_blank_file(each->path, each->text);
        ck_assert_str_eq(blanked, each->blanked ? each->blanked : each->text);
    }
}

START_TEST(endless_nesting_does_not_overflow_the_stack)
{
    static const char *const openers[] = {"f'{", "{x:"};
    for (size_t i = 0; i < G_N_ELEMENTS(openers); i++) {
        g_autoptr(GString) text = g_string_new("f'");
        while (text->len < 600000)
            g_string_append(text, openers[i]);
        g_autofree char *blanked = secrets_blank_file("a.py", g_string_append(text, KEY)->str);
        ck_assert_ptr_null(strstr(blanked, KEY));
    }
}

SUITE(secrets, a_line_loses_what_may_be_secret_and_no_more_when_it_is_read_back,
      a_literal_is_followed_across_lines_which_keep_their_numbers,
      endless_nesting_does_not_overflow_the_stack)
