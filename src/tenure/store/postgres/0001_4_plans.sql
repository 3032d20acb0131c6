-- A queue's size changes faster than its statistics. With these settings every statement above has
-- one possible plan, by index, whether the tables were analysed when empty or when full.
-- The functions that are not named are only called from these, and inherit their settings.
do $$
declare
    name text;
begin
    foreach name in array array[
        'enqueue_unique', 'exchange', 'renew', 'append', 'load', 'expiring', 'waiters', 'oldest', 'entries',
        'lanes', 'commit', 'purge'
    ] loop
        execute format('
            alter function tenure.%I
            set plan_cache_mode = force_generic_plan set jit = off set extra_float_digits = 1
            set enable_seqscan = off set enable_bitmapscan = off set enable_hashjoin = off
            set enable_mergejoin = off set enable_material = off set enable_memoize = off', name);
    end loop;
end $$;

alter function tenure.enqueue set plan_cache_mode = force_generic_plan set jit = off;
