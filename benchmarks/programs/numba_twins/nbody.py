import numpy as np

from . import checked

SOLAR_MASS = 4.0 * np.pi * np.pi
DAYS_PER_YEAR = 365.24
BODY = np.dtype([(field, np.float64) for field in ("x", "y", "z", "vx", "vy", "vz", "mass")])


def body(x, y, z, vx, vy, vz, mass):
    return x, y, z, vx * DAYS_PER_YEAR, vy * DAYS_PER_YEAR, vz * DAYS_PER_YEAR, mass * SOLAR_MASS


START = np.array([
    body(0.0, 0.0, 0.0, 0.0, 0.0, 0.0, 1.0),
    body(4.84143144246472082945e+00, -1.16032004402742839362e+00, -1.03622044471123109494e-01,
         1.66007664274403694959e-03, 7.69901118419740425025e-03, -6.90460016972063023554e-05,
         9.54791938424326609124e-04),
    body(8.34336671824457987790e+00, 4.12479856412430479374e+00, -4.03523417114321381099e-01,
         -2.76742510726862411081e-03, 4.99852801234917238946e-03, 2.30417297573763929463e-05,
         2.85885980666130812119e-04),
    body(1.28943695621391310164e+01, -1.51111514016986312525e+01, -2.23307578892655734682e-01,
         2.96460137564761618652e-03, 2.37847173959480950187e-03, -2.96589568540237556131e-05,
         4.36624404335156298062e-05),
    body(1.53796971148509165498e+01, -2.59193146099879641146e+01, 1.79258772950371181757e-01,
         2.68067772490389322511e-03, 1.62824170038242295431e-03, -9.51592254519715870971e-05,
         5.15138902046611451304e-05),
], BODY)  # fmt: skip


@checked
def advance(bodies, dt):
    for i in range(len(bodies)):
        a = bodies[i]
        for j in range(i + 1, len(bodies)):
            b = bodies[j]
            dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
            squared = dx * dx + dy * dy + dz * dz
            pull = dt / (squared * np.sqrt(squared))
            a.vx -= dx * b.mass * pull
            a.vy -= dy * b.mass * pull
            a.vz -= dz * b.mass * pull
            b.vx += dx * a.mass * pull
            b.vy += dy * a.mass * pull
            b.vz += dz * a.mass * pull
    for each in bodies:
        each.x += dt * each.vx
        each.y += dt * each.vy
        each.z += dt * each.vz


@checked
def energy(bodies):
    total = 0.0
    for i, a in enumerate(bodies):
        total += 0.5 * a.mass * (a.vx * a.vx + a.vy * a.vy + a.vz * a.vz)
        for b in bodies[i + 1 :]:
            dx, dy, dz = a.x - b.x, a.y - b.y, a.z - b.z
            total -= a.mass * b.mass / np.sqrt(dx * dx + dy * dy + dz * dz)
    return total


@checked
def main(n):
    bodies = START.copy()
    sun = bodies[0]
    for planet in bodies[1:]:
        sun.vx -= planet.vx * planet.mass / SOLAR_MASS
        sun.vy -= planet.vy * planet.mass / SOLAR_MASS
        sun.vz -= planet.vz * planet.mass / SOLAR_MASS
    for _ in range(n):
        advance(bodies, 0.01)
    return energy(bodies)
