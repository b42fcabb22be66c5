#include "common.h"

#define PI 3.141592653589793
#define SOLAR_MASS (4.0 * PI * PI)
#define DAYS_PER_YEAR 365.24

typedef struct { double x, y, z, vx, vy, vz, mass; } Body;

static void advance(Body *bodies, int64_t count, double dt) {
    for (int64_t i = 0; i < count; i++) {
        Body *a = &bodies[i];
        for (int64_t j = i + 1; j < count; j++) {
            Body *b = &bodies[j];
            double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
            double squared = dx * dx + dy * dy + dz * dz;
            double pull = dt / (squared * sqrt(squared));
            a->vx -= dx * b->mass * pull;
            a->vy -= dy * b->mass * pull;
            a->vz -= dz * b->mass * pull;
            b->vx += dx * a->mass * pull;
            b->vy += dy * a->mass * pull;
            b->vz += dz * a->mass * pull;
        }
    }
    for (int64_t i = 0; i < count; i++) {
        Body *body = &bodies[i];
        body->x += dt * body->vx;
        body->y += dt * body->vy;
        body->z += dt * body->vz;
    }
}

static double energy(const Body *bodies, int64_t count) {
    double total = 0.0;
    for (int64_t i = 0; i < count; i++) {
        const Body *a = &bodies[i];
        total += 0.5 * a->mass * (a->vx * a->vx + a->vy * a->vy + a->vz * a->vz);
        for (int64_t j = i + 1; j < count; j++) {
            const Body *b = &bodies[j];
            double dx = a->x - b->x, dy = a->y - b->y, dz = a->z - b->z;
            total -= a->mass * b->mass / sqrt(dx * dx + dy * dy + dz * dz);
        }
    }
    return total;
}

static Body body(double x, double y, double z, double vx, double vy, double vz, double mass) {
    return (Body){x, y, z, vx * DAYS_PER_YEAR, vy * DAYS_PER_YEAR, vz * DAYS_PER_YEAR, mass * SOLAR_MASS};
}

double run(int64_t n) {
    Body bodies[] = {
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
    };
    for (int i = 1; i < 5; i++) {
        bodies[0].vx -= bodies[i].vx * bodies[i].mass / SOLAR_MASS;
        bodies[0].vy -= bodies[i].vy * bodies[i].mass / SOLAR_MASS;
        bodies[0].vz -= bodies[i].vz * bodies[i].mass / SOLAR_MASS;
    }
    for (int64_t step = 0; step < n; step++) advance(bodies, 5, 0.01);
    return energy(bodies, 5);
}
