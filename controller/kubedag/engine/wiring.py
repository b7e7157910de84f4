"""Makes the engine's parts, from the lowest layer up. Each is given only parts that were made before it."""

from collections.abc import Sequence

from kubedag.core.slots import Slots
from kubedag.engine.attempts.cache.facts import FactFinder
from kubedag.engine.attempts.cache.results import Cache
from kubedag.engine.attempts.dispatch import Dispatcher
from kubedag.engine.attempts.group_params import GroupParams
from kubedag.engine.attempts.jobs import Jobs
from kubedag.engine.attempts.log_archive import LogArchive
from kubedag.engine.attempts.logs import LogStore
from kubedag.engine.attempts.lookahead import Lookahead
from kubedag.engine.attempts.lookups import Lookups
from kubedag.engine.commands.asset_room import AssetRoom
from kubedag.engine.commands.asset_updates import AssetUpdates
from kubedag.engine.commands.audit import Audit
from kubedag.engine.commands.backfills import Backfills
from kubedag.engine.commands.explain import Explanations
from kubedag.engine.commands.late_runs import LateRuns
from kubedag.engine.commands.repairs import Repairs
from kubedag.engine.commands.requests import Requests
from kubedag.engine.commands.resets import Resets
from kubedag.engine.commands.signals import Signals
from kubedag.engine.commands.syncs import Syncs
from kubedag.engine.commands.tenants import Tenants
from kubedag.engine.files.blobs import Blobs
from kubedag.engine.files.keeper import BlobKeeper
from kubedag.engine.files.storage import Storage
from kubedag.engine.loop import Loop
from kubedag.engine.ports.observer import Observer
from kubedag.engine.ports.runtime import Runtime
from kubedag.engine.recovery.quarantine import Quarantine
from kubedag.engine.recovery.restore import Restore
from kubedag.engine.recovery.retention import Retention
from kubedag.engine.recovery.space import SpaceKeeper
from kubedag.engine.recovery.workspaces import WorkspaceExpiry
from kubedag.engine.runs.airflow_deadlines import AirflowDeadlines
from kubedag.engine.runs.code import CodePins
from kubedag.engine.runs.conclusions import Conclusions
from kubedag.engine.runs.creation import RunFactory
from kubedag.engine.runs.deadlines import Deadlines
from kubedag.engine.runs.expansion import Expansion
from kubedag.engine.runs.fail_fast import FailFast
from kubedag.engine.runs.halting import Halting
from kubedag.engine.runs.hooks import Hooks
from kubedag.engine.runs.items import ItemReader
from kubedag.engine.runs.lifecycle import RunReconciler
from kubedag.engine.runs.objects import Objects
from kubedag.engine.runs.outlets import Outlets
from kubedag.engine.runs.packages import Packages
from kubedag.engine.runs.past import Past
from kubedag.engine.runs.tasks import TaskReconciler
from kubedag.engine.runs.waits import Waits
from kubedag.engine.scheduling.admission import Admission
from kubedag.engine.scheduling.assets import Assets
from kubedag.engine.scheduling.auto_pause import FailureCounts
from kubedag.engine.scheduling.catalog import Catalog
from kubedag.engine.scheduling.held_slas import HeldSlas
from kubedag.engine.scheduling.pauses import Pauses
from kubedag.engine.scheduling.scheduler import DagReconciler
from kubedag.engine.scheduling.ticks import Ticks
from kubedag.engine.settings import Settings
from kubedag.engine.state.alarms import Alarms
from kubedag.engine.state.background import Background
from kubedag.engine.state.check_time import CheckTime
from kubedag.engine.state.dag_sizes import DagSizes
from kubedag.engine.state.dirty import Dirty
from kubedag.engine.state.load import Load
from kubedag.engine.state.reader import Reader
from kubedag.engine.state.records import TaskInstance
from kubedag.engine.state.registry import Registry
from kubedag.engine.state.space import Space
from kubedag.engine.state.timers import Timers
from kubedag.engine.state.transitions import RunTransitions, TaskTransitions
from kubedag.engine.state.variables import Variables
from kubedag.engine.state.views import Publisher
from kubedag.engine.state.wakeups import Wakeups
from kubedag.engine.task_api.methods import TaskMethods
from kubedag.engine.task_api.server import TaskServer
from kubedag.engine.task_api.transfers import Transfers
from kubedag.engine.task_api.triggers import Triggers
from kubedag.memory.budget import Budget
from kubedag.store.journal import Journal
from kubedag.store.store import Store
from kubedag.templates.renderer import Renderer


class Parts:
    def __init__(self, store: Store, runtime: Runtime, settings: Settings, observers: Sequence[Observer]) -> None:
        now = settings.clock

        # state
        self.journal = journal = Journal(store)
        self.registry = registry = Registry()
        self.dirty = dirty = Dirty(journal)
        self.timers = timers = Timers(now)
        self.background = background = Background(dirty)
        self.publisher = publisher = Publisher(store, journal, observers)
        self.load = load = Load(now, settings.max_load, DagSizes(settings.max_dag_bytes), settings.own_dag_bytes)
        self.space = space = Space(store, settings.database_size)
        self.slots = slots = Slots[TaskInstance](settings.max_pods, settings.missing_pool_slots)
        self.budget = budget = Budget(settings.budget)
        reader, wakeups = Reader(store, journal), Wakeups()
        self.variables = variables = Variables(journal, reader, runtime, now)
        tasks = TaskTransitions(publisher, wakeups, dirty, now)
        runs = RunTransitions(publisher, registry, load, wakeups, dirty, now)

        # files
        self.storage = storage = Storage(store, space, settings)
        self.blobs = blobs = Blobs(journal, reader, timers)
        self.blob_keeper = blob_keeper = BlobKeeper(journal, reader, registry, timers, background, storage, blobs)

        # attempts
        self.renderer = Renderer()
        self.lookups = lookups = Lookups(registry, reader, variables)
        group_params = GroupParams(journal, reader, self.renderer, lookups, now, settings.base_url)
        jobs = Jobs(reader, budget, self.renderer, lookups, group_params, now, settings.base_url)
        self.archive = archive = LogArchive(journal, reader, timers, background, settings.log_url)
        self.logs = logs = LogStore(journal, timers, background, space, archive, settings.log_limit)
        finder = FactFinder(reader, runtime, self.renderer, jobs, lookups)
        cache = Cache(journal, reader, timers, jobs, finder, blobs)
        lookahead = Lookahead(store, reader, runtime, slots, dirty, timers, background)
        self.dispatcher = dispatcher = Dispatcher(
            store, journal, runtime, slots, load, tasks, dirty, timers, background, jobs, logs, lookahead, cache
        )

        # runs
        check_time = CheckTime(now)
        factory = RunFactory(store, journal, reader, registry, load, publisher, runs, timers, check_time)
        objects = Objects(journal, load, tasks)
        halting = Halting(registry, runs, dispatcher, objects)
        hooks = Hooks(load, publisher, tasks, dispatcher)
        code = CodePins(journal, reader, budget, runtime, runs, tasks, dirty, background, halting)
        expansion = Expansion(journal, load, budget, tasks, halting, ItemReader(reader, jobs))
        waits = Waits(journal, reader, registry, wakeups, tasks, timers, jobs, factory)
        outlets = Outlets(journal, registry, dirty, now)
        packages = Packages(blobs, tasks, wakeups, jobs, halting, settings.inherited_env)
        conclusions = Conclusions(
            journal,
            load,
            tasks,
            dirty,
            timers,
            halting,
            hooks,
            objects,
            outlets,
            packages,
            cache,
            FailFast(runs, tasks, halting, hooks),
        )
        task_reconciler = TaskReconciler(
            journal,
            registry,
            tasks,
            dirty,
            timers,
            background,
            dispatcher,
            halting,
            expansion,
            waits,
            Past(reader, wakeups, tasks),
            objects,
            outlets,
            packages,
            cache,
            code,
            conclusions,
        )
        deadlines = Deadlines(journal, dirty, timers, hooks, Alarms(timers))
        airflow_deadlines = AirflowDeadlines(journal, timers, hooks, Alarms(timers))
        run_reconciler = RunReconciler(
            journal,
            runtime,
            registry,
            load,
            runs,
            tasks,
            dirty,
            timers,
            background,
            halting,
            code,
            hooks,
            packages,
            deadlines,
            airflow_deadlines,
        )

        # scheduling
        self.catalog = catalog = Catalog(store, journal, registry, slots, publisher, wakeups, dirty, now, load)
        load.on_freed = catalog.look_for_room
        admission = Admission(load, runs, dirty, timers, background)
        assets = Assets(reader, publisher, runs, dirty, timers, background, factory, admission, outlets)
        ticks = Ticks(reader, publisher, runs, dirty, timers, background, factory, admission)
        slas = HeldSlas(journal, timers, airflow_deadlines)
        failures = FailureCounts(reader, publisher, dirty, background)
        pauses = Pauses(registry, runs, tasks, dirty)
        dag_reconciler = DagReconciler(
            registry, publisher, dirty, timers, admission, assets, ticks, slas, failures, pauses, settings.schedules
        )

        # recovery
        self.restore = restore = Restore(reader, registry, slots, publisher, runs, dirty, dispatcher, now)
        self.retention = Retention(store, journal, registry, dirty, timers, background, archive, blob_keeper)
        self.space_keeper = SpaceKeeper(store, registry, timers, background, space, self.retention)
        self.workspaces = WorkspaceExpiry(journal, reader, runtime, registry, dirty, timers, background)
        quarantine = Quarantine(registry, runs, tasks, variables, halting, hooks, catalog)

        # The loop, and the only four calls that go upwards
        self.loop = loop = Loop(
            journal,
            registry,
            dirty,
            slots,
            dispatcher,
            task_reconciler,
            run_reconciler,
            dag_reconciler,
            self.retention,
            self.workspaces,
            quarantine,
        )
        dirty.drain = loop.drain
        journal.before_seal = loop.before_commit
        journal.on_commit = self.space_keeper.notice_commit
        journal.on_rejection = quarantine.contain_rejection

        # commands
        resets = Resets(journal, runs, tasks, halting, code, expansion)
        self.requests = Requests(journal, space, load, loop, factory)
        self.repairs = repairs = Repairs(
            journal, reader, runtime, registry, runs, tasks, halting, restore, loop, resets
        )
        self.backfills = Backfills(
            journal, reader, registry, publisher, wakeups, runs, timers, background, factory, admission, repairs
        )
        self.late_runs = LateRuns(reader, registry, load, runs, dirty, timers, background, airflow_deadlines, repairs)
        self.audit = Audit(journal, now)
        self.signals = Signals(journal, reader, registry, wakeups, tasks, check_time, settings.knows_users)
        self.asset_updates = AssetUpdates(reader, registry, outlets, AssetRoom(journal, reader, registry))
        self.syncs = Syncs(reader, registry, runs, timers, factory, catalog)
        self.explanations = Explanations(registry, slots, load, budget, now)
        self.tenants = Tenants(journal, registry, timers, runs, tasks, halting, catalog, code)

        # task_api
        triggers = Triggers(journal, registry, timers, lookups, factory, repairs)
        self.methods = TaskMethods(journal, reader, variables, lookups, code, triggers, packages, cache, tasks)
        self.transfers = transfers = Transfers(journal, reader, timers, storage, blob_keeper)
        self.task_server = TaskServer(
            runtime, registry, dirty, dispatcher, budget, self.methods, transfers, settings.is_leading
        )
