"""Small texts that are dear to compile or to run, in every language, drawn from grammars of composable shapes.

A grammar gives each sort its productions, one to a line. A line that starts with `+` continues the one before.

| in a production | stands for |
| --- | --- |
| `sort` in backticks | a text of that sort |
| «part» | the part, repeated. In it `#` counts from 0 and `§` from 1 |
| ¶ | how often the parts of this production are repeated |
| ¤ | a suffix that makes a name unique to this use of the production |
| ⟦item⟧ | an item that moves to the top of the module |

A production that holds its own sort may also be nested in itself, many times over.
"""

import itertools
import re

_HOLE = re.compile(r"`(\w+)`")
_REPEATED = re.compile("«(.*?)»")
_ITEM = re.compile("⟦([^⟦⟧]*)⟧")
_SUFFIX_END, _INSIDE = "\1", "\2"
_LEAST_ROOM = 24
"""Characters. With less room than this, only productions that end soon are chosen."""


def grammar_of(**sorts):
    return {sort: re.sub(r"\n *\+ ", " ", lines).strip().split("\n") for sort, lines in sorts.items()}


_COUNTS = {"count": "\n".join(map(str, [1, 2, 7, 60, 500, 4000, 30_000, 250_000, 10**6, 4 * 10**6, 15 * 10**6, 2**40]))}

FORMULAS = grammar_of(
    **_COUNTS,
    formula="`any`",
    any="""
        `int`
        `float`
        `bool`
        `str`
        `str`
        `list`
        `list`
        `value`
        `decimal`
        `date`""",
    size="""
        `count`
        n
        (`count` + x)
        (`count` + x)""",
    operator="+\n-\n*\n//\n%\n&\n|\n^",
    comparison="<\n<=\n==\n!=\n>",
    junction="and\nor",
    int="""
        x
        n
        `count`
        (`int` `operator` `int`)
        (`int`« `operator` `int`»)
        (x« `operator` v#»)
        (x« `junction` v#»)
        (`int` // x)
        (`int` if `bool` else `int`)
        («`int` if x == # else »`int`)
        (`int` ** `size`)
        (`int` << `size`)
        `fold`(`int`«, `int`», x)
        `combinatoric`(`size`, `int`)
        factorial(`size`)
        round(`int`, -`size`)
        len(`str`)
        len(`list`)
        len(`table`)
        int(`str`)
        int(`decimal`)
        `str`.`search`(`str`)
        `list`.count(`value`)
        sum(`int` for c in `items`)
        max(`int` for x in `ints`)
        [«`int`, »0][x]
        {«#: `int`, »}.get(x, 0)""",
    fold="min\nmax\ngcd\nlcm",
    combinatoric="comb\nperm",
    search="find\nrfind\ncount",
    float="""
        y
        1e308
        (`float`« * y + #.5»)
        (`float` / `int`)
        (`float` ** `float`)
        (`float`« + `maths`(y + #)»)
        `maths`(`float`)
        hypot(`float`, `float`)
        fmod(`float`, 1e-300)
        round(`float`, `size`)
        float(`str`)
        fsum(`float` for c in `items`)
        dist(`ints`, `ints`)""",
    maths="sin\nexp\nsqrt\nlog\ngamma\nerf\nabs",
    bool="""
        (x > 0)
        (not `bool`)
        (`bool`« `junction` `bool`»)
        (x > 0« `junction` v# > #»)
        (`int`« `comparison` `int`»)
        (`str` `comparison` `str`)
        (`list` `comparison` `list`)
        (`value` == `value`)
        (`table` == `table`)
        (`str` in `str`)
        (`value` in `list`)
        (x in («#, »))
        (s in [«'k#', »])
        `str`.startswith((«`str`, »))
        `str`.isalpha()
        matches(`str`, `pattern`)
        all(`bool` for c in `items`)
        any(`value` == c for c in `items`)""",
    pattern="""
        '«(a|b)*»c'
        '«[ab]{9}»$'
        '(.*a){`count`}'
        '\\\\pL{400}«.?»'
        `str`""",
    str="""
        s
        'ab'
        'ßİ😀 '
        '9'
        ('\\x00' * `size`)
        ('a' * `size`)
        (`str` * `size`)
        (`str` + `str`)
        (`str`« + `str`»)
        (`str` if `bool` else `str`)
        `str`.`recase`()
        `str`.`pad`(`size`)
        `str`.replace(`str`, `str`)
        `str`.replace('', `str`)
        `str`.strip(`str`)
        `str`.join(`str`)
        `str`.join(`str` for c in `items`)
        `str`[::-1]
        `str`[x:]
        str(`any`)
        ('%s' % (`any`,))
        ('%`count`d' % `int`)
        ('%.`count`f' % `float`)
        ('%r' % `str`)
        ('%s%`count`r' % (`str`, `str`))
        str([`str`, `str`])
        f"«{s}{x:`count`}»"
        [f"{c!a:>`count`}" for c in [`any`]][0]
        [f"{c:,.`count`f}" for c in [`number`]][0]
        [s + s for s in [`str`]][0]
        [`str` for s in [`str`]][0]
        max(`str`)
        `date`.strftime('%c' * `size`)
        `date`.strftime('%`count`Y')""",
    number="`int`\n`float`\n`decimal`",
    recase="upper\nlower\ncasefold\ntitle\nswapcase",
    pad="ljust\ncenter\nzfill",
    items="`str`\n`list`\n`table`\n('a' * `size`)",
    ints="""
        xs
        ([x] * `size`)
        (`ints` * `size`)
        [«`int`, »]
        [`int` for x in `ints`]
        sorted(`ints`)""",
    list="""
        xs
        `ints`
        [`any`]
        [«`any`, »]
        (`list` * `size`)
        ([`any`] * `size`)
        (`list`« + `list`»)
        [`any` for c in `items`]
        [`any` for c in `items` for b in `items` if `bool`]
        [`any`« for c# in 'ab'»]
        [c for c in `list`« if `bool`»]
        [[xs, xs] for xs in [`list`]][0]
        [xs + xs for xs in [`list`]][0]
        [`list` for xs in [`list`]][0]
        sum([`list`] * `size`, [])
        sorted(`items`)
        `list`[::-1]
        `str`.split(`str`)
        `str`.split()
        ('a\\n' * `size`).splitlines()
        {c: `any` for c in `items`}.items()""",
    key="""
        x
        s
        `str`
        `decimal`
        (`key`, `key`)
        ((`key`,) * `size`)
        [(c, c) for c in [`key`]][0]""",
    set="""
        {x}
        {«(`key`, #), »}
        {«§ * 4294967296, »x}
        {(c, `key`) for c in `items`}
        {(x«, c#»)« for c# in (-1, -2)»}
        (`set`« | `set`»)
        (`set` ^ `set`)""",
    table="""
        `set`
        {«'k#': `any`, »}
        {`key`: `any` for c in `items`}""",
    value="""
        xs
        `key`
        `list`
        `table`
        [`value`]
        {'k': `value`}
        [{'a': c, 'b': c} for c in [`value`]][0]
        {«'k#': 1, »}[`key`]""",
    decimal="""
        d
        Decimal('1e`count`')
        Decimal('1e-`count`')
        Decimal(`str`)
        Decimal(`float`)
        (`decimal`« * `decimal`»)
        (`decimal` ** `decimal`)
        (`decimal` % `decimal`)
        `decimal`.`transcendental`()
        round(`decimal`, `size`)
        sum(`decimal` for c in `items`)""",
    transcendental="ln\nexp\nsqrt\nlog10",
    date="""
        date(2000, 1, x % 28 + 1)
        (`date`« + timedelta(x)»)
        (`date` + timedelta(`int`))
        date.fromisoformat(`str`)""",
    rules="""
        r¤ = `any`;
        `rules` `rules`
        «r¤_# = `any`;»
        «r¤_# = `int` // x + #;»
        «r¤_# = v# + `int`;»
        r¤_0 = `int`; «r¤_§ = r¤_# `operator` `int`;»
        r¤_0 = `str`; «r¤_§ = r¤_# + r¤_#;»
        r¤_0 = `str`; «r¤_§ = [`str` for s in [r¤_#]][0];»
        r¤_0 = `list`; «r¤_§ = [`list` for xs in [r¤_#]][0];»
        r¤_0 = `value`; «r¤_§ = (r¤_#, r¤_#);»
        r¤ = `any`; «r¤_# = r¤;»
        r¤ = [«r¤_#, »]; «r¤_# = `any`;»""",
)

_RAD = grammar_of(
    **_COUNTS,
    rad="pub fn f(a: *mut [i64], n: i64) -> i64 { let mut x = n; `statement` `statement` return x; }",
    size="`count`\nn",
    operator="+\n-\n*\n/\n%\n^\n&\n|\n<<\n>>",
    stride="1\n64\n512\n513\n4096\n262144\n(n & 0 | 512)",
    scalar="u8\ni64\nf64\nbool",
    type="""
        `scalar`
        [`type`; `count`]
        [`type`; 2]
        ?*`type`
        *[`type`]
        R¤⟦record R¤ { «f#: `type`, » }⟧
        U¤⟦union U¤ { «V#(`type`), » }⟧
        R¤_¶⟦record R¤_0 { v: `type` } «record R¤_§ { p: ?*R¤_# }»⟧
        R¤_¶⟦record R¤_0 { v: `type` } «record R¤_§ { p: R¤_#, q: R¤_# }»⟧""",
    constant="""
        `count`
        (`constant`« + `constant`»)
        @sizeOf(`type`)
        C¤_¶⟦const C¤_0 = `constant`; «const C¤_§ = C¤_# ^ #;»⟧""",
    data="""
        [1 as u8; `count`]
        "«text»"
        [«#, »]
        [`data`; `count`]
        [`data`; 2]
        [«`data`, »]
        D¤_¶⟦const D¤_0 = `data`; «const D¤_§ = [D¤_#, D¤_#];»⟧""",
    int="""
        x
        n
        a[x & 63]
        `constant`
        (`int` `operator` `int`)
        (x« `operator` `int`»)
        (`int` if `bool` else `int`)
        min(`int`, `int`)
        (sin(`int` as f64) as i64)
        (fmod(1e308 - x as f64, 1e-300) as i64)
        g¤(a, `int`)⟦fn g¤(a: *mut [i64], n: i64) -> i64 { let mut x = n; `statement` return x; }⟧
        g¤(a, `size`)⟦fn g¤(a: *mut [i64], n: i64) -> i64 { if n < 1 { return 1; } let mut x = n;
            + `statement` x += g¤(a, n - 1); `statement` return x; }⟧
        g¤(`size`)⟦fn g¤(n: i64) -> i64 { return 1 if n < 1 else g¤(n - 1)« ^ g¤(n - §)»; }⟧
        g¤_¶(a, x)⟦fn g¤_0(a: *mut [i64], n: i64) -> i64 { let mut x = n; `statement` return x; }
            + «fn g¤_§(a: *mut [i64], n: i64) -> i64 { return g¤_#(a, n) + g¤_#(a, n + 1); }»⟧
        g¤(«x + #, »)⟦fn g¤(«p#: i64, ») -> i64 { return g¤(«p# + 1, ») + 1; }⟧
        T¤[x & 0](x)⟦const T¤ = [«g¤_#, »]; «fn g¤_#(n: i64) -> i64 { return T¤[n & 0](n) + #; }»⟧""",
    bool="""
        x < n
        `int` != `int`
        (not (`bool`))
        (`bool`« and `bool`»)
        (`bool`« or x == #»)""",
    statement="""
        x += 1;
        x = x * 3 + n;
        a[x & 63] = x;
        x = `int`;
        x ^= `int`;
        `statement` `statement`
        «`statement` »
        «`statement` »
        if `bool` { `statement` } else { `statement` }
        «if x == # { `statement` } else »{ x += 1; }
        match x { «case # => { `statement` } » else => { x += 1; } }
        for i in 0..`size` { `statement` }
        for i in 0..a.len { a[i] += x; `statement` }
        `sweep` `statement`
        `statement` `sweep` while x != 0 or n != 0 { x += 1; }
        while `bool` { `statement` }
        loop { `statement` if `bool` { break; } }
        «let mut v¤_# = a[# & 63];» `statement` «a[# & 63] = v¤_#;»
        «let mut v¤_# = x;» while `bool` { «if x > # { v¤_# += x; }» `statement` } «x ^= v¤_#;»
        «let v¤_# = &mut a[# & 63..];» `statement` «v¤_#[0] = x;»
        let mut v¤: `type` = undefined; `statement` let w¤ = v¤; x += &w¤ as i64;
        let mut v¤: [i64; `count`] = undefined; «v¤[x & 0] = x; let w¤_# = v¤; x += w¤_#[n & 0];»
        let mut v¤ = [x; `count`]; `statement` x += v¤[x & 0];
        let p¤ = @alloc(`type`, `size`); x += p¤.len;
        let p¤ = @alloc(`type`); x += p¤ as i64;
        let p¤ = @alloc(u8, `size`); for i in 0..p¤.len / 4096 { p¤[i * 4096] = 1; }
        let mut l¤: ?*N¤ = nil; for i in 0..`size` { let node = N¤ { v: undefined, next: l¤ }; l¤ = &node; }
            + ⟦record N¤ { v: `type`, next: ?*N¤ }⟧
        «let v¤_# = D¤; x += &v¤_# as i64;»⟦const D¤ = `data`;⟧
        x += &S¤ as i64;⟦static S¤: `type` = undefined;⟧
        for i in 0..S¤.len { S¤[i] = x; }⟦static S¤ = [1; `count`];⟧
        print(«x, »"`count`");
        assert `bool`;""",
    sweep="""
        let s¤ = `stride`; for i in 0..a.len / s¤ { a[i * s¤] = x; }
        let s¤ = `stride`; for i in 0..a.len / s¤ { x += a[a.len - 1 - i * s¤]; }
        for i in 0..a.len / 512 / ¶ { «a[(i * ¶ + #) * 512] = x;» }
        for j in 0..512 { for i in 0..a.len / 262144 { a[i * 262144 + j * 512] = x; } }
        «a[# * 262144 & (a.len - 1)] = x;»
        for i in 0..a.len / 512 / ¶ { for j in 0..n & 1 | 1 { «a[(i * ¶ + #) * 512 + j] = x;» } }
        for i in 0..`size` { x = x * 6364136223846793005 + 1; a[(x >> 20) & (a.len - 1)] += 1; }
        g¤(a, 0);⟦fn g¤(a: *mut [i64], i: i64) {
            + if (i + ¶) * 512 < a.len { g¤(a, i + ¶); «a[(i + #) * 512] = i;» } }⟧""",
    bytes="""
        a
        &a[0..min(a.len, `size`)]
        @alloc(u8, `size`)
        &S¤[0..]⟦static S¤: [u8; `count`] = undefined;⟧
        g¤(`size`)⟦fn g¤(n: i64) -> *[u8] { let p = @alloc(u8, n); for i in 0..n { p[i] = 240; } return p; }⟧""",
    copy="""
        print(`bytes`);
        take(`bytes`, `bytes`);
        take_text(`bytes`);
        g¤(`size`); `copy`⟦fn g¤(n: i64) { let p = @alloc(u8, n); take(&p[0..0], &p[0..0]); }⟧
        «`copy` »
        for i in 0..`size` { `copy` }""",
    mistake="""
        «let name_# = 1;»«nmae_#;»
        x = `data`;
        let v: `type` = `int`;
        «(»
        «} fn »""",
)
_RAD["rad"] = _RAD["rad"] * 9 + ["pub fn f(a: *mut [i64], n: i64) { let mut x = n; `statement` `mistake` }"]
_RAD["rad"] += [
    "pub fn f(a: *[u8], n: i64) -> *[u8] { return `bytes`; }",
    "pub fn f(a: *[i64], n: i64) -> *[i64] { return a if n > 4000 else @alloc(i64, `count`); }",
    "extern fn take(a: *[u8], b: *[u8]); extern fn take_text(a: *[u8]); pub fn f(a: *[u8], n: i64) { `copy` }",
    "extern fn take(a: *[u8], b: *[u8]); extern fn take_text(a: *[u8]);"
    " pub fn f(a: *[u8], n: i64) -> *[u8] { `copy` return `bytes`; }",
]

_LAYOUTS = """
    8
    `count`
    {16, 0: ptr(`layout`)}
    {16, 0: slice(`layout`)}
    {8000000, 0: [{8, 0: ptr(`layout`)}; 1000000]}
    {80000, «#00: ptr(8), »79000: ptr(`layout`)}
    l¤_¶⟦layout l¤_0 = 8; «layout l¤_§ = {16, 0: ptr(l¤_#), 8: ptr(l¤_#)};»⟧"""
_WORDS = {**_COUNTS, "layout": _LAYOUTS, "operator": "add\nsub\nmul\nxor\nshl\nudiv\nsrem\nchecked_add"}
_IL_HEAD = "(slice(w64) %a, w64 %n) { @entry reserve %p 8 8; store w64 %n %p 0;"
_IL_TAIL = "load w64 %r %p 0; ret %r; }"

_IL = grammar_of(
    **_WORDS,
    ril=f"""
        fn w64 $f{_IL_HEAD} `step` `step` {_IL_TAIL}
        fn w64 $f{_IL_HEAD} «reserve %m# `layout` 4096; ptrtoint %k# %m#; store w64 %k# %p 0;» `step` {_IL_TAIL}""",
    size="`count`\n%n",
    step=f"""
        store w64 %n %p 0;
        load w64 %x¤ %p 0; `operator` w64 %y¤ %x¤ `size`; store w64 %y¤ %p 0;
        load w64 %x¤_0 %p 0; «`operator` w64 %x¤_§ %x¤_# `size`;» store w64 %x¤_¶ %p 0;
        `step` `step`
        «`step` »
        «`step` »
        jmp @l¤(0); @l¤(w64 %i¤) `step` add w64 %j¤ %i¤ 1; br.ult w64 %j¤ `size` @l¤(%j¤) @e¤; @e¤
        load w64 %x¤ %p 0; br.ult w64 %x¤ `size` @t¤ @e¤; @t¤ `step` jmp @e¤; @e¤
        load w64 %x¤ %p 0; switch w64 %x¤ [«# @c¤_#, »] @e¤; «@c¤_# `step` jmp @c¤_§; » @c¤_¶ jmp @e¤; @e¤
        switch w64 %n [«# @c¤_#, »] @c¤_0; «@c¤_# load w64 %x¤_# %p 0; br.eq w64 %x¤_# # @c¤_0 @c¤_§; » @c¤_¶
        jmp @l¤(«%n, »0); @l¤(«w64 %v¤_#, »w64 %v¤_¶) `step` add w64 %j¤ %v¤_0 1;
            + br.eq w64 %j¤ 0 @e¤ @l¤(«%v¤_§, »%j¤); @e¤
        jmp @b¤_0(%n); «@b¤_#(w64 %v¤_#) br.eq w64 %v¤_# # @b¤_¶(#) @b¤_§(%v¤_#); » @b¤_¶(w64 %r¤) store w64 %r¤ %p 0;
        «index %c¤_# %a 1; load w64 %v¤_# %c¤_# 0;» `step` «store w64 %v¤_# %c¤_# 0;»
        len %k¤ %a; jmp @l¤(0); @l¤(w64 %i¤) index %c¤ %a %i¤; store w64 %n %c¤ 0; add w64 %j¤ %i¤ 512;
            + br.ult w64 %j¤ %k¤ @l¤(%j¤) @e¤; @e¤ `step`
        alloc %m¤ `layout`; ptrtoint %x¤ %m¤; store w64 %x¤ %p 0;
        alloc.slice %m¤ `layout` `size`; len %x¤ %m¤; store w64 %x¤ %p 0;
        alloc %m¤ 4000000; alloc %k¤ 4000000; «blit %m¤ %k¤ 4000000; clear %k¤ 4000000;»
        alloc %m¤ l¤; alloc %k¤ l¤; «blit %m¤ %k¤ 800000;»⟦layout l¤ = {{800000, 0: [{{8, 0: ptr(8)}}; 100000]}};⟧
        alloc.slice %m¤ w8 `size`; ecall write %m¤;
        store w8 1 $s¤ 0;⟦static $s¤ `count`;⟧
        load w8 %x¤ $d¤ 0; store w8 %x¤ %p 0;⟦data $d¤ `count` "a";⟧
        call w64 %x¤ $f(%a, %n); store w64 %x¤ %p 0;
        call w64 %x¤ $g¤(%a, `size`);⟦fn w64 $g¤{_IL_HEAD} reserve %m `layout` 8; `step` {_IL_TAIL}⟧
        copy %g¤ $g¤; call %g¤();⟦fn $g¤() {{ @entry copy %g $g¤; «call %g();» ret; }}⟧
        call $g¤_0();⟦«fn $g¤_#() {{ @e call $g¤_§(); call $g¤_§(); ret; }}» fn $g¤_¶() {{ @e ret; }}⟧""",
)

_AIR_HEAD = "(slice(w64) %a, w64 %n) { local w64 %x; load %n; store %x;"

_AIR = grammar_of(
    **_WORDS,
    air=f"fn w64 $f{_AIR_HEAD} `step` `step` load %x; ret; }}",
    size="push w64 `count`;\nload %n;",
    word=f"""
        load %x;
        `size`
        `word` `word` call `operator`.w64;
        `word` «`word` call `operator`.w64;»
        «`word`» `step` load %x; «call `operator`.w64;»
        `test` br @t¤ @f¤; @t¤ `word` jmp @e¤; @f¤ `word` @e¤
        load %a; `word` call $f;
        load %a; `word` call $g¤;⟦fn w64 $g¤{_AIR_HEAD} `step` load %x; ret; }}⟧
        call $g¤;⟦fn w64 $g¤() {{ call $g¤; «call $g¤; call add.w64;» ret; }}⟧
        `size` call alloc_slice 1 -> slice(l¤) layout=l¤; call len 1 -> w64;⟦layout l¤ = {{8, 0: ptr(`layout`)}};⟧
        `size` call alloc_slice 1 -> slice(8) layout=8; call len 1 -> w64;""",
    test="`word` `word` call ult.w64;",
    step="""
        load %x; push w64 1; call add.w64; store %x;
        `word` store %x;
        `word` drop;
        `step` `step`
        «`step` »
        «`step` »
        `test` br @t¤ @e¤; @t¤ `step` @e¤
        @l¤ `step` `test` br @l¤ @e¤; @e¤
        local w64 %i¤; `size` store %i¤; @l¤ `step` load %i¤; push w64 1; call sub.w64; store %i¤;
            + load %i¤; push w64 0; call sgt.w64; br @l¤ @e¤; @e¤
        `word` switch [«# @c¤_#, »] @c¤_¶; «@c¤_# `step` » @c¤_¶
        «@c¤_# load %x; switch [# @c¤_0, § @c¤_¶] @c¤_§; » @c¤_¶
        «local w64 %v¤_#; `word` store %v¤_#;» `step` «load %v¤_#; load %x; call xor.w64; store %x;»
        «local w64 %v¤_#; load %x; store %v¤_#;» local w64 %v¤_¶; load %n; store %v¤_¶;
            + @l¤ «load %v¤_§; store %v¤_#;» `test` br @l¤ @e¤; @e¤ load %v¤_0; store %x;""",
)

GRAMMARS = {"formula": FORMULAS, "rules": FORMULAS, "rad": _RAD, "ril": _IL, "air": _AIR}


def _copy(text, index):
    """The text, with other names than its other copies have."""
    return text.replace(_SUFFIX_END, f"_{index}{_SUFFIX_END}")


class _Writer:
    def __init__(self, random, grammar):
        self.random = random
        self.grammar = grammar
        self.suffixes = itertools.count()

    def times(self, room, part):
        """How many parts to write: all that fit, or any number up to that, evenly on a scale of logarithms."""
        most = max(1, room // max(1, len(part)))
        return most if self.random.random() < 0.4 else round(most ** self.random.random())

    def write(self, sort, room):
        """A text of the sort, of about `room` characters at most."""
        productions = [each.strip() for each in self.grammar[sort]]
        if room < _LEAST_ROOM:
            simple = [each for each in productions if f"`{sort}`" not in each] or productions
            fewest = min(each.count("`") for each in simple)
            productions = [each for each in simple if each.count("`") <= fewest + (2 if room > 0 else 0)]
        production = self.random.choice(productions)
        own = f"`{sort}`"
        if own not in _REPEATED.sub("", production) or self.random.random() < 0.7:
            return self.expand(production, room)
        # The last hole of its own sort that is not repeated takes the next level.
        start = _REPEATED.sub(lambda match: " " * len(match[0]), production).rindex(own)
        level = self.expand(production[:start] + _INSIDE + production[start + len(own) :], int(room**0.5))
        text = self.write(sort, room // 4)
        for index in range(min(self.times(room, level), self.random.choice([8, 30, 90, 1000]))):
            text = _copy(level, index).replace(_INSIDE, text)
        return text

    def expand(self, production, room):
        # Pieces at odd places are repeated. Each hole is filled once, so that the copies of a part are alike.
        pieces = _REPEATED.split(production)
        share = room // max(1, sum(len(self.grammar[sort]) > 1 for sort in _HOLE.findall(production))) - 4
        small = int(max(share, 1) ** self.random.uniform(0.2, 0.8)) - 4
        filled = [
            _HOLE.sub(lambda hole, place=place: self.write(hole[1], small if place % 2 else share), piece)
            for place, piece in enumerate(pieces)
        ]
        count = self.times(room, "".join(filled[1::2]))
        for place in range(1, len(filled), 2):
            copies = (_copy(filled[place], i).replace("#", str(i)).replace("§", str(i + 1)) for i in range(count))
            filled[place] = "".join(copies)
        return "".join(filled).replace("¶", str(count)).replace("¤", f"{next(self.suffixes)}{_SUFFIX_END}")


def written(random, grammar, sort, room):
    """A text of a sort, of at most twice `room` characters."""
    while True:
        text = _Writer(random, grammar).write(sort, room).replace(_SUFFIX_END, "u")
        if len(text) <= 2 * room:
            return text


def generate(random, language, room):
    """A text of at most twice `room` characters. For "rules" it is a dict of formulas.

    A formula reads `x`, `n` and `v0`, `v1`... (int), `y` (float), `s` (str), `d` (Decimal) and `xs` (a list of int).
    A program has a function `f` of a writable array of 64 words or a larger power of two, and a word. In
    `.rad` the array may be read-only, or of bytes, and `take` and `take_text` are the host's.
    """
    text = written(random, GRAMMARS[language], language, room)
    if language == "rules":
        return dict(rule.strip().split(" = ", 1) for rule in text.split(";")[:-1])
    items = []
    while "⟦" in text:
        items += _ITEM.findall(text)
        text = _ITEM.sub("", text)
    return "\n".join([*items, text])
