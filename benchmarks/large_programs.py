"""Large programs with the mix of items, statements and expressions that real ones have."""

_MODULE = """\
// Part {n}: particles in a list, with a checksum over their bytes.
record Particle{n} {{ x: f64, speed: f64, id: u32, next: ?*mut Particle{n} }}
union Event{n} {{ Idle, Push(f64), Jump {{ to: f64, weight: i32 }} }}
const LIMIT{n}: i64 = {limit};

fn spawn{n}(head: ?*mut Particle{n}, id: u32) -> *mut Particle{n} {{
    let particle = @alloc(Particle{n});
    particle.id = id;
    particle.speed = id as f64 * 0.5;
    particle.next = head;
    return particle;
}}

fn apply{n}(particle: *mut Particle{n}, event: Event{n}) {{
    match event {{
        case Event{n}::Push(force) => particle.speed += force,
        case Event{n}::Jump {{ to, weight }} => {{
            particle.x = to if weight > 0 else -to;
        }}
        else => {{}}
    }}
}}

fn checksum{n}(bytes: *[u8]) -> u32 {{
    let mut hash: u32 = {n};
    for byte in bytes {{
        hash = (hash << 5) + hash ^ byte as u32;
    }}
    return hash;
}}

pub fn step{n}(count: i64) -> i64 {{
    let mut head: ?*mut Particle{n} = nil;
    let mut bytes: [u8; 16] = undefined;
    for i in 0..min(count, LIMIT{n}) {{
        head = spawn{n}(head, i as u32);
        bytes[i % 16] += 1;
    }}

    let mut total = 0.0;
    while let particle = head {{
        if particle.id % 3 == 0 and count > 1 {{
            apply{n}(particle, Event{n}::Push(1.5));
        }} else {{
            apply{n}(particle, Event{n}::Jump {{ to: total, weight: 1 }});
        }}
        total += sqrt(abs(particle.x)) + particle.speed;
        head = particle.next;
    }}
    assert total >= 0.0, "the total went negative";
    return total as i64 + checksum{n}(&bytes[2..]) as i64 + {earlier};
}}

"""


def rad_source(lines: int) -> str:
    """A valid `.rad` program of about that many lines. Each `step<n>(count)` may be called."""
    parts = range(max(1, round(lines / _MODULE.count("\n"))))
    return "".join(_MODULE.format(n=n, limit=20 + n % 7, earlier=f"step{n // 2}(1)" if n else "0") for n in parts)
