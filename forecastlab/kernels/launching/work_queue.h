// Every thread runs the whole kernel. At each FOR_EACH they take tasks from one queue, and wait until all are done.
// A task's result never depends on its thread, so results are the same for any number of threads.
// FOR_EACH(once, 1) runs its body on one thread only.

typedef struct { long joined, claimed, finished; int (*yield)(void); } WorkQueue;
typedef struct { WorkQueue *queue; long index, passed, next, busy; } Worker;  // queue is null if unthreaded

// The next task, or -1 once all of them have finished.
static inline long claim(Worker *worker, long tasks) {
  WorkQueue *queue = worker->queue;
  if (!queue) {
    if (worker->next < tasks) return worker->next++;
    worker->next = 0;
    return -1;
  }
  if (worker->busy) __atomic_fetch_add(&queue->finished, 1, __ATOMIC_RELEASE);
  worker->busy = 1;
  long ticket = __atomic_load_n(&queue->claimed, __ATOMIC_RELAXED), end = worker->passed + tasks;
  while (ticket < end)
    if (__atomic_compare_exchange_n(&queue->claimed, &ticket, ticket + 1, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED))
      return ticket - worker->passed;
  worker->busy = 0;
  worker->passed = end;
  while (__atomic_load_n(&queue->finished, __ATOMIC_ACQUIRE) < end) queue->yield();
  return -1;
}

#define FOR_EACH(task, tasks) for (long task; (task = claim(worker, tasks)) >= 0;)

// Workers are numbered from 0, so that each can have scratch memory of its own.
static inline long join(WorkQueue *queue) {
  return queue ? __atomic_fetch_add(&queue->joined, 1, __ATOMIC_RELAXED) : 0;
}

#define KERNEL(...) static inline __attribute__((always_inline)) void kernel(Worker *worker, __VA_ARGS__)
