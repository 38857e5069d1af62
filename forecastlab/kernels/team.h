// Every thread of a team runs the whole kernel, and they share out the tasks of each FOR_EACH.
// A task's result never depends on who runs it, so the number of threads changes no number.

typedef struct { long joined, claimed, finished; int (*yield)(void); } Team;
typedef struct { Team *team; long index, passed, next, busy; } Worker;  // with no team it works alone

// The next task, or -1 once all of them have finished.
static inline long claim(Worker *worker, long tasks) {
  Team *team = worker->team;
  if (!team) {
    if (worker->next < tasks) return worker->next++;
    worker->next = 0;
    return -1;
  }
  if (worker->busy) __atomic_fetch_add(&team->finished, 1, __ATOMIC_RELEASE);
  worker->busy = 1;
  long ticket = __atomic_load_n(&team->claimed, __ATOMIC_RELAXED), end = worker->passed + tasks;
  while (ticket < end)
    if (__atomic_compare_exchange_n(&team->claimed, &ticket, ticket + 1, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return ticket - worker->passed;
  worker->busy = 0;
  worker->passed = end;
  while (__atomic_load_n(&team->finished, __ATOMIC_ACQUIRE) < end) team->yield();
  return -1;
}

#define FOR_EACH(task, tasks) for (long task; (task = claim(worker, tasks)) >= 0;)

// Workers are numbered from 0, so that each can have scratch memory of its own.
static inline long join(Team *team) { return team ? __atomic_fetch_add(&team->joined, 1, __ATOMIC_RELAXED) : 0; }

#define KERNEL(...) static inline __attribute__((always_inline)) void kernel(Worker *worker, __VA_ARGS__)
