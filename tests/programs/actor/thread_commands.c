// Workers are numbered from 0. glibc allocates when it starts a thread, so a script starts them
// before its first step.

#include <pthread.h>
#include <semaphore.h>

#include "actor/script.h"

enum { kMaxWorkers = 256 };

typedef struct {
  sem_t given;
  sem_t done;
  Script work;
} Worker;

static Worker workers[kMaxWorkers];

static void* Serve(void* argument) {
  Worker* worker = argument;
  while (true) {
    REQUIRE(sem_wait(&worker->given) == 0);
    Run(worker->work);
    sem_post(&worker->done);
  }
  return NULL;
}

static void StartWorkers(Script* script) {
  const size_t count = Number(script);
  REQUIRE(count <= kMaxWorkers);
  for (Worker* worker = workers; worker < workers + count; ++worker) {
    sem_init(&worker->given, 0, 0);
    sem_init(&worker->done, 0, 0);
    pthread_t thread;
    REQUIRE(pthread_create(&thread, NULL, Serve, worker) == 0);
  }
}

static Worker* NamedWorker(Script* script) {
  const size_t index = Number(script);
  REQUIRE(index < kMaxWorkers);
  return &workers[index];
}

static Worker* GiveWork(Script* script) {
  Worker* worker = NamedWorker(script);
  worker->work = Block(script);
  sem_post(&worker->given);
  return worker;
}

static void Give(Script* script) { GiveWork(script); }
static void Join(Script* script) { REQUIRE(sem_wait(&NamedWorker(script)->done) == 0); }
static void On(Script* script) { REQUIRE(sem_wait(&GiveWork(script)->done) == 0); }

static void* RunBlock(void* block) {
  Run(*(Script*)block);
  return NULL;
}

static void NewThread(Script* script) {
  Script block = Block(script);
  pthread_t thread;
  REQUIRE(pthread_create(&thread, NULL, RunBlock, &block) == 0);
  REQUIRE(pthread_join(thread, NULL) == 0);
}

static void RunAsDestructor(void* block) { RunBlock(block); }

static void AtThreadExit(Script* script) {
  static _Thread_local Script block;
  static pthread_key_t key;
  static bool has_key;
  if (!has_key) REQUIRE(pthread_key_create(&key, RunAsDestructor) == 0);
  has_key = true;
  block = Block(script);
  REQUIRE(pthread_setspecific(key, &block) == 0);
}

const Command kThreadCommands[] = {
    {"workers", StartWorkers},         // COUNT
    {"give", Give},                    // WORKER { ... }: does not wait.
    {"join", Join},                    // WORKER: waits for what it was given.
    {"on", On},                        // WORKER { ... }: gives and joins.
    {"thread", NewThread},             // { ... }: on a thread that has ended when this returns.
    {"at_thread_exit", AtThreadExit},  // { ... }: not from two threads at once.
    {NULL, NULL},
};
