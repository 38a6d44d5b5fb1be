-- Names and types
select 1, 'a', null, 1.5, 3000000000, -2147483648, true, 1::text, 'a'::varchar(3), case when true then 1 end, array[1], coalesce(1), nullif(1, 2), greatest(1, 2), exists(select), (select 1 as q)
select name::text, upper(name), (tags)[1], case when true then 1 else dept end, id + 1, date '2020-01-01', interval '2' hour, extract(year from hired), trim(name) from emp
select e.*, d.name from emp e join dept d on d.id = e.dept
select public.emp.id from public.emp where name collate "C" operator(pg_catalog.~) '^[ab]'
select from emp
table dept
select pg_typeof(1)::text, pg_typeof(pay)::text from emp where id = 1
select x between 1 and 2, x not between symmetric 2 and 1, x is distinct from y, (x > 1) is not true, (x > 1) is unknown, x in (1, null), x not in (2, y) from r1
select case x when 1 then 'one' when 2 then 'two' end, case when y = 0 then 0 else x / y end from r1
select name like 'a%', name not ilike 'B%', name similar to '(a|b)%', 'a' = any(tags), 'a' <> all(tags), array[]::int[] from emp
select (x, y) < (1, 2), (x, y) >= (2, 0), (x, y) = (1, 1), (x, y) <> (2, 1), (x, y) is null, (x, y) is not null, (x, y) in ((1, 2), (2, 3)), (x, y) is distinct from (2, null) from r1
select make_interval(days => 2, mins => 3)
select to_jsonb(d) from dept d
-- Order and limits
select name from emp ORDER BY pay desc, id
select name, pay p from emp ORDER BY p nulls first, 1 desc limit 4 offset 1
select -id as id from emp ORDER BY id
select -id as id from emp ORDER BY id + 0
select id from emp ORDER BY id using > limit null offset null
select pay from emp ORDER BY pay desc nulls last fetch first 1 row with ties
select score from emp ORDER BY score offset 2 fetch first 2 rows with ties
select count(*) from (select * from emp limit 2) s
select id from emp limit 0
select * from (select id from emp ORDER BY id desc) s where id <> 3 limit 3
select * from paid -- ORDER BY
select who from paid where amount > 60 limit 2 -- ORDER BY
select distinct dept from emp ORDER BY dept desc
select distinct score, dept is null from emp
select count(*) from (select distinct budget from dept) s
select distinct on (dept) dept, name from emp ORDER BY dept, pay desc, id
select distinct on (dept, pay) name from emp ORDER BY pay, dept, id
select distinct 1, 'a' from empty
values (1, 'a'), (2.5, null), (null, 'c') ORDER BY 1 desc
values (1), ((select max(x) from r1)), (2)
select * from (values (1, 2), (3, 4)) v(a) where a > 1
-- Joins
select * from r1 join r2 using (x)
select * from r1 full join r2 using (x)
select * from r1 natural right join r3
select x, r1.x, r2.x from r1 full join r2 using (x) left join r3 using (x)
select j.* from (r1 join r2 using (y)) j(a, b)
select u.x from r1 join r2 using (x) as u
select * from r1 natural join dept
select * from emp join dept using (id)
select * from r1 left join r2 on r1.x < r2.y and r1.y = 1
select * from r1 left join r2 on false
select * from r1 left join r2 on r1.x = r2.x where r2.y is null
select * from r1 full join r2 on r1.x = r2.x where r2.y > 1
select * from r1 left join (select x, 1 one from r2) s on r1.x = s.x where coalesce(one, 1) = 1
select * from r1, r2, r3 where r1.x = r3.x and r2.y = r3.y and r3.x = 1
select * from r1, r2 where (r1.x = r2.x and r1.y = 1) or (r1.x = r2.x and r2.y = 2)
select a.id, b.id from dept a join dept b on a.budget = b.budget
select * from r1 join r3 on r1.y = r3.x where 6 / (r1.y + r3.x - r3.x) > 1
select * from r1 a, r3 b where a.x + 1 = b.x
select * from r1 left join r2 on r2.y in (select y from r3 where r3.x = r1.x)
select * from r1 right join r2 on r1.x = r2.x and exists (select from r3 where r3.x = r2.y)
select * from r1 full join r2 on r1.x = r2.x and r1.y < (select max(x) from r3 where y = r1.x)
select * from r1 join r2 on r1.x = (select max(x) from r3 where r3.y = r2.y)
select d.name, e.name from dept d, lateral (select name from emp where dept = d.id order by pay desc, id limit 2) e
select d.name, e.* from dept d left join lateral (select name, d.id from emp where dept < d.id order by id limit 1) e on true
select * from dept d, lateral (select d.id * 2 n) a, lateral (select count(*), a.n from emp where id <= a.n) b
select * from r3 where x = 2
select * from r3 where x in (1, 3, 9, null) and y > 1
select * from r3 where x = 1 or x = 2.0 or x = 3::bigint
-- Groups
select dept, count(*), count(pay), sum(pay), min(name), count(*) filter (where score > 0), count(distinct pay) from emp group by 1
select count(*), sum(x), max(y) from empty
select count(*) from empty group by x
select 1 from empty having true
select dept + 1 as d, (dept + 1) * 2 from emp group by d having dept + 1 > 2
select x as y from r1 group by y, x
select id, name, (select count(*) from emp where emp.name > dept.name) from dept group by id
select d.*, count(e.id) from dept d left join emp e on e.dept = d.id group by d.id
select pay, count(*) from emp group by pay having pay > 60 ORDER BY count(*) desc, pay
select string_agg(name, ',' order by pay desc, id), array_agg(distinct dept), array_agg(id order by name desc) filter (where id > 2) from emp
select array_agg(id) from (select id from emp order by name desc) s
select percentile_cont(0.5) within group (order by score), percentile_disc(0.25) within group (order by id desc), mode() within group (order by dept) from emp
select x, y, count(*), grouping(x, y), grouping(y) from r1 group by cube (x, y)
select x, y, sum(x) from r1 group by rollup ((x, y)), x having grouping(y) = 1 or x is null
select x, count(*) from empty group by grouping sets (x, (), ())
select x, y from r1 group by distinct rollup (x), rollup (x, y)
select x, (select count(*) from r2 where r2.x = r1.x) from r1 group by rollup (x)
select x + 1, x + 1 in (select y from r2) from r1 group by x + 1
select (select max(y) from r2 where r2.x = r1.x) m, count(*) from r1 group by 1
select sum((select max(y) from r2 where r2.x = r1.x)) from r1
select x, (select max(r1.y) + count(*) from r2) from r1 group by x
select x from r1 group by x having exists (select from r2 where r2.y = sum(r1.y))
select * from (select x, count(*) c from r1 group by x) s where x = 1 or c > 5
select * from (select count(*) c from r1) s where false
-- Subqueries
select x, x in (select y from r2), x not in (select y from r2), x in (select y from empty), x > all (select y from r3), x < any (select y from r2) from r1
select * from r1 where x not in (select y from r2)
select * from r1 where x not in (select y from r2 where y > 1)
select * from r1 where x not in (select y from empty)
select * from r1 where x not in (select y from r2 where r2.x = r1.y)
select * from r1 where (x, y) not in (select x, y from r3)
select * from r1 where (x, y) = (select x, y from r3 where x = 1)
select * from r1 where not exists (select from r2 where r2.x = r1.x and r2.y <> r1.y) or y = 2
select name like any (select 'a%' union select '%o') from emp
select x, (select count(*) from r2 where r2.x = r1.x), (select count(*) from r2 where r2.x < r1.x) from r1
select x, (select count(*) from r2 where r2.x = r1.x having count(*) > 1), (select count(*) from r2 where r2.x = r1.x group by r2.x) from r1
select x, (select y from r2 where r2.x = r1.x) from r1 where x <> 2
select x, (select y from r2 where r2.x = r1.x) from r1
select x, case when x <> 2 then (select y from r2 where r2.x = r1.x) end from r1
select x, (select sum(6 / y) from r1 where r1.x = r2.x) from r2
select x from r2 where exists (select from r1 where r1.x = r2.x and 6 / (r1.y + r2.x - r2.x) > 1)
select x, (select (select count(*) from r3 where r3.x > r1.x and r3.y <= r2.y) from r2 where r2.x = 1) from r1
select (select budget::text || d.budget::text from dept where id = 1) from dept d
select id, (select count(*) from emp where length(d.budget::text) < id) from dept d
select * from r1 where x > (select avg(x) from r2)
select * from r1 where x between (select min(x) from r3) and (select max(y) from r3)
select * from r1 where x >= (select x from empty)
select r1.* from r1, (select min(x) lo, max(y) hi from r3) m where x >= lo and hi > y
select id, array(select name from emp where dept = d.id order by name desc), array(select x from empty) from dept d
with a as (select x, count(*) n from r1 group by x), b(m) as (select max(n) from a) select * from a, b where n = m
with r1 as (select * from r1 where x = 1) select * from r1 a join r1 b using (y) where a.y = 1
select x, (with w as (select y from r2 where r2.x = r1.x) select count(*) from w a, w b) from r1
with recursive w as (select 1 n) select * from w
select * from (select x, count(*) from r1 group by x, y) a join (select count(*), x from r1 group by y, x) b using (x)
select * from (select a.x from r1 a join r1 b on a.x = b.y) p, (select b.x from r1 a join r1 b on a.x = b.y) q
-- Set operations
select x from r1 union select y from r2 ORDER BY 1
select x from r1 union all select 1.5
select null union select 1
select 'a' union select 'b'
select x from r1 intersect all select y from r1
select x from r1 except all select x from r2
select * from r1 except select * from r3
select x from r1 intersect select x from r2
(select x from r1 order by x limit 2) union all (select x from r2 order by x desc limit 1) ORDER BY x desc limit 2
select * from (select x, 'a' t from r1 union all select y, 'b' from r2) s where t = 'b' and x > 1
-- Windows
select id, row_number() over w, rank() over (order by pay), dense_rank() over (order by pay), percent_rank() over w, cume_dist() over w, ntile(2) over w from emp window w as (partition by dept order by id)
select id, lag(name) over w, lead(id, 2, 0) over w, first_value(name) over w, last_value(name) over w, nth_value(id, 2) over (w rows between unbounded preceding and unbounded following) from emp window w as (order by id)
select id, sum(pay) over (), count(*) filter (where dept = 2) over (order by pay desc) from emp
select id, sum(id) over (order by id rows between 1 preceding and 1 following exclude current row), sum(id) over (order by dept groups between 1 following and 2 following), sum(id) over (order by dept range between current row and unbounded following exclude ties) from emp
select id, count(*) over (order by hired range between '2 days' preceding and current row), sum(id) over (order by pay desc range between 20 preceding and 10.5 following), min(id) over (order by dept range 1 preceding), max(id) over (order by score range between 0.5 following and 2 following) from emp
select dept, sum(sum(pay)) over (order by max(id)) from emp group by dept ORDER BY rank() over (order by max(id) desc)
select * from (select id, row_number() over (partition by dept order by pay desc, id) n from emp) s where n <= 2 and id > 1
select id from (select id, rank() over (order by pay) n from emp) s where n > 3 and 5 > n
select * from (select id, dense_rank() over (order by dept) n from emp) s where n = 2
select * from (select id, rank() over (order by dept) n from emp) s where n < 1
select * from (select dept, id, count(*) over (partition by dept) from emp) s where dept = 2 and id > 3
select id, row_number() over () from (select id from emp order by name desc) s
-- Functions with rows
select * from generate_series(1, 3)
select g, g.g from generate_series(1, (select max(x) from r1)) g
select * from unnest(array['a', 'b']) with ordinality
select * from unnest(array[1, 2], array['a']) with ordinality u(p, q, n)
select * from rows from (generate_series(1, 2), generate_series(5, 7))
select id, t from emp, unnest(tags) t
select id, t.* from emp left join unnest(tags) with ordinality t on true
select id, t from emp left join unnest(tags) t on t <> 'a'
select * from upper('a'), abs(-1) n
select id, unnest(tags), generate_series(1, 2), row_number() over (order by id) from emp
select generate_series(1, generate_series(1, 3))
select unnest(tags), count(*) from emp group by unnest(tags)
select id, unnest(tags) from emp ORDER BY id desc limit 3
select generate_series(1, count(*)) from dept
select count(distinct r), min(r) >= 0, max(r) < 1, count(distinct u) from (select random() r, gen_random_uuid() u from generate_series(1, 50)) s
select count(*) from (select random() r from emp) s where r = r
select count(distinct r) from (select generate_series(1, 9), random() r) s
-- Functions in SQL
select twice(x), twice('a'), twice(twice(y)), or_zero(x), public.twice(n => 2) from r1
select dept_name(dept), dept_name(dept + 1), best(dept) from emp
select dept_name(dept + 1), twice(count(*)::int) from emp group by dept + 1
select d.name, s.* from dept d left join staff(d.id) s on true
select * from staff(2) where amount > 80
select u, upto(2) from upto(3) u
select count(distinct random()) from (select 1 from r1 a, r1 b) s
select count(distinct gen_random_uuid()) from (select x from r1 order by x limit 5) s
select x, tally(x) from r1
select count(distinct (x, y)), count(distinct (x, 1)), count((x, y)) from r1
-- Slices, and rows that are taken apart.
select tags[1:1], tags[:1], tags[2:], tags[:], tags[5:9], tags[null:1], tags[-1:id], (tags[2:])[1], tags[2:1] from emp
select r1.x, to_jsonb(r2), to_jsonb(r2.*) from r1 left join r2 on r1.x = r2.x or r1.y = 3 and r2.x is null
select to_jsonb(r1), to_jsonb(r3) from r1 full join r3 using (x)
select to_jsonb(a), to_jsonb(b), to_jsonb(c) from r1 a left join r2 b on a.x = b.y right join r2 c on c.x = a.x
select d.id, jsonb_agg(e order by e.id), count(e), count(e.*), count(distinct e) from dept d left join emp e on e.dept = d.id group by 1
select r3.x, count(r1), count(distinct r1), count(r1) filter (where r1.y > 1) from r3 left join r1 using (x) group by 1
select to_jsonb(r3) from r1 left join r3 using (x) group by r3.x
select e.id, to_jsonb(s) from emp e left join lateral (select n from generate_series(2, e.id) n) s on true
select count(r2), count(distinct r2) from r2
select r1.x, r2 is null, r2 is not null, r2.* is null from r1 left join r2 using (x)
select jsonb_build_object('r', r3, 'pair', (x, y)), jsonb_build_array(r3, 1), row_to_json(r3)::jsonb from r3
select jsonb_object_agg(x, r3), jsonb_agg(row(x, y) order by x) from r3
select (r3).x, (r3.*).y, (r3).*, (row(x, 5)).f2, (emp).tags[1] from r3, emp
select (jsonb_each('{"a": 1, "b": [2]}')).*
select x, (jsonb_each_text(to_jsonb(r3))).key, (jsonb_each_text(to_jsonb(r3))).value from r3
select x, y from r1 ORDER BY (y, x) desc
select x y, y x from r1 ORDER BY (x, y) nulls first
select array_agg(x order by (y, x) desc) from r1
select x, y, rank() over (order by (y, x)), count(*) over (partition by (x, y)) from r1
select * from jsonb_to_record('{"a": 1, "b": "x", "c": {"d": 1}, "e": null, "n": 1.25}') as r(a int, b text, c jsonb, e jsonb, n numeric(3, 1), missing date)
select * from jsonb_to_record(null) as r(a int)
select x, r.* from r3 left join jsonb_to_recordset(case when x > 2 then jsonb_build_array(r3, '{"y": "7"}'::jsonb) end) r(y int) on true
select * from jsonb_to_recordset('[1]') r(a int) -- anywhere
select * from jsonb_to_record('{"a": "long"}') r(a varchar(2)) -- anywhere
select make_date(2020, day => 2, month => 1), make_interval(days => 1), jsonb_set('{}', '{a}', '1', create_if_missing => false)
select regr_avgx(score, id), regr_avgy(score, id), round(regr_sxx(score, id)::numeric, 6), round(regr_syy(score, id)::numeric, 6), round(regr_sxy(score, id)::numeric, 6) from emp
select regr_avgx(x, y), regr_sxy(x, y) from empty
select regr_avgx(1, 'inf'), regr_avgy(1, 'inf'), regr_sxx(1, 'inf'), regr_syy(1, 'inf')
select 'now'::timestamptz = now(), ' Today'::date = current_date, date 'tomorrow' - date 'yesterday', 'now'::time = localtime, 'now'::timestamp = localtimestamp
select timestamp 'yesterday 14:30' - current_date::timestamp, now() between 'today' and 'tomorrow', current_date in ('today', 'tomorrow')
